"""Features that give the target away."""

import numpy as np
from numpy.typing import NDArray

from experiments.data.cells import Floats
from experiments.data.findings import Findings
from experiments.data.names import listed
from experiments.report import DataReport

LEAK = 0.02  # what a feature leaves of the differences in the target between two rows taken at random
NEAR_COPY = 0.99
MOST_TERMS = 5

Matrix = NDArray[np.float32]  # (features, sampled rows)


def add_leaks(
    report: DataReport, by_feature: Matrix, ordered: Matrix, order: NDArray[np.intp], y: Floats, findings: Findings
) -> None:
    """`order` sorts each feature of `by_feature` into `ordered`. The rows must be in random order."""
    leaks = _single_leaks(ordered, order, y, classes=bool(report.classes))
    if not len(leaks):
        if not report.classes:
            _sum_leak(report, by_feature, y, findings)
        return
    features = report.features
    for name in (features[index].name for index in leaks):
        findings.notice(
            "leak",
            f"{name!r} alone gives the target away. If it is derived from the target, or unknown when you predict, "
            f"leave it out with --drop {name!r}.",
            name,
        )
    # A rounded copy falls short of a leak by itself, but takes its place once the leak is dropped.
    standard = _standardised(by_feature.astype(float))
    copies = np.flatnonzero(np.abs(np.einsum("ij,j->i", standard, standard[leaks[0]])) > NEAR_COPY * len(y))
    for name in (features[index].name for index in np.setdiff1d(copies, leaks)):
        message = f"{name!r} is nearly a copy of {features[leaks[0]].name!r}, so it too gives the target away."
        findings.notice("leak", message, name)


def _standardised(table: Floats) -> Floats:
    table -= table.mean(axis=1, keepdims=True)
    return table / np.maximum(table.std(axis=1, keepdims=True), np.finfo(float).tiny)


def _single_leaks(ordered: Matrix, order: NDArray[np.intp], y: Floats, *, classes: bool) -> NDArray[np.intp]:
    """Sort the rows by a feature: if neighbours then share their target, that feature alone predicts it."""
    n = len(y)
    _, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
    # With few rows outside the largest class, one feature of many separates them by luck.
    if n - counts.max() < 5 + np.log2(len(order)):
        return np.empty(0, dtype=np.intp)
    if classes:
        steps = (np.diff(codes.astype(np.int16)[order], axis=1) != 0).astype(np.float32)
        by_chance, unavoidable = 1 - np.sum((counts / n) ** 2), len(counts) - 1
    else:
        ranks = (np.cumsum(counts) - counts / 2)[codes].astype(np.float32)
        steps = np.diff(ranks[order], axis=1) ** 2
        by_chance, unavoidable = 2 * ranks.var(), 0
    tied = ordered[:, 1:].view(np.uint32) == ordered[:, :-1].view(np.uint32)
    ties = tied.sum(axis=1)
    among_all = (steps.sum(axis=1) - unavoidable) / (n - 1)
    # Levels have no order, so for a feature of few values only rows that share a value are compared.
    among_ties = (steps * tied).sum(axis=1) / np.maximum(ties, 1)
    return np.flatnonzero(np.where(ties > 0.8 * n, among_ties, among_all) <= LEAK * by_chance)


def _sum_leak(report: DataReport, by_feature: Matrix, y: Floats, findings: Findings) -> None:
    """A target that is an exact weighted sum of a few features, as a total is of its parts."""
    whole = np.flatnonzero((np.isnan(by_feature).mean(axis=1) < 0.05) & (by_feature != by_feature[:, :1]).any(axis=1))
    rows = ~np.isnan(by_feature[whole]).any(axis=0)
    if not 2 <= len(whole) <= min(200, rows.sum() / 3) or np.ptp(y[rows]) == 0:
        return
    table = _standardised(np.vstack([by_feature[whole], y])[:, rows])
    parts, total = table[:-1], table[-1]
    weights = np.linalg.lstsq(parts @ parts.T, parts @ total, rcond=None)[0]
    features = report.features
    names = [features[index].name for index in whole[np.abs(weights) > 1e-3]]
    if np.std(total - weights @ parts) < 1e-4 and len(names) <= MOST_TERMS:
        message = (
            f"The target is an exact weighted sum of {listed(names)}, so together they give it away. "
            "If they are its parts, leave them out with --drop."
        )
        findings.notice("leak", message, *names)
