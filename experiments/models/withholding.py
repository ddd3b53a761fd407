"""When a tracked model's OOB figures would mislead, and what is left without them."""

from dataclasses import replace

import numpy as np

from experiments.data.names import listed
from experiments.forest.arrays import Floats
from experiments.measure import Fit
from experiments.report import DataReport, Notice

WITHHELD, PARTIAL = "oob_withheld", "oob_partial"
LOW_COVERAGE = 0.9
OOB_METHODS = ("oob_permutation", "mdi_oob")
OOB_SCALARS = ("strength", "correlation", "bound", "tree_error")


def honest_oob(fit: Fit, y: Floats, report: DataReport, name: str) -> tuple[Fit, list[Notice]]:
    """The fit as it may be shown, and the reason for anything taken out. `y` is the training rows' target."""
    if fit.oob is None:
        message = (
            f"{name} has no OOB figures: it was fitted without a bootstrap, so every tree saw every row. "
            "Fit it with bootstrap=True, or judge it by its test rows."
        )
        return fit, [Notice(kind=WITHHELD, message=message)]
    if not report.classes:
        return fit, []
    codes, labels = y.astype(np.intp), np.array(report.classes, dtype=object)
    rows = np.bincount(codes, minlength=len(labels))
    voted = np.bincount(codes[~np.isnan(fit.oob[:, 0])], minlength=len(labels))
    remedy = 'Weights, class_weight="balanced" and too few trees do this; use "balanced_subsample" or more trees.'
    if (never := (rows > 0) & (voted == 0)).any():
        message = (
            f"The OOB figures of {name} are withheld: no row of class {listed(labels[never], 4)} was ever out of bag, "
            f"so they would ignore its errors. {remedy}"
        )
        return _without_oob(fit), [Notice(kind=WITHHELD, message=message)]
    worst = int(np.argmin(np.where(rows > 0, voted / rows.clip(min=1), 1)))
    if voted[worst] < LOW_COVERAGE * rows[worst]:
        message = (
            f"Only {voted[worst]:,} of the {rows[worst]:,} training rows of class {labels[worst]!r} were ever out of "
            f"bag in {name}, so its OOB figures count that class too little. {remedy}"
        )
        return fit, [Notice(kind=PARTIAL, message=message)]
    return fit, []


def _without_oob(fit: Fit) -> Fit:
    return replace(
        fit,
        oob=None,
        curves={name: curve * np.nan if name.startswith("oob_") else curve for name, curve in fit.curves.items()},
        importances={method: found for method, found in fit.importances.items() if method not in OOB_METHODS},
        scalars={name: value for name, value in fit.scalars.items() if name not in OOB_SCALARS},
    )
