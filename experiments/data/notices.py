"""Things about a data set that change how far its results can be trusted."""

import numpy as np
from numpy.typing import NDArray

from experiments.data.cells import Floats
from experiments.data.dataset import Dataset
from experiments.data.findings import Findings
from experiments.data.leaks import add_leaks
from experiments.data.names import listed
from experiments.data.numbers import number_text
from experiments.report import DataReport

SAMPLE_ROWS = 2_000
SAMPLE_CELLS = 2_000_000
FEWEST_ROWS = 20
DUPLICATES = 0.05
IMBALANCE = 9
RARE_CLASS = 5


def add_notices(dataset: Dataset, findings: Findings) -> None:
    report = dataset.report
    if report.classes:
        _class_sizes(report, findings)
    if report.rows >= FEWEST_ROWS:
        rows = _sample(dataset)
        by_feature, y = np.ascontiguousarray(dataset.X[rows].T), dataset.y[rows]
        order = np.argsort(by_feature, axis=1, kind="stable")
        ordered = np.take_along_axis(by_feature, order, axis=1)
        add_leaks(report, by_feature, ordered, order, y, findings)
        _missing_codes(report, ordered, y, findings)
    _duplicates(dataset, findings)


def _sample(dataset: Dataset) -> NDArray[np.intp]:
    """Training rows in random order, with every class present however rare."""
    report = dataset.report
    size = min(max(SAMPLE_CELLS // dataset.X.shape[1], 200), SAMPLE_ROWS, report.rows)
    random = np.random.default_rng(0)
    rows = random.choice(report.rows, size, replace=False)
    rare = np.array(report.class_counts) * size < 20 * report.rows
    if size < report.rows and rare.any():
        extra = np.flatnonzero(rare[dataset.y[: report.rows].astype(np.intp)])
        rows = random.permutation(np.union1d(rows, random.choice(extra, min(len(extra), size // 4), replace=False)))
    return rows


def _missing_codes(report: DataReport, ordered: NDArray[np.float32], y: Floats, findings: Findings) -> None:
    """A repeated −200, −999 or 9999 far from all other values."""
    columns = [*report.features, report.target_column]
    ordered = np.vstack([ordered, np.sort(y).clip(-1e30, 1e30).astype(np.float32)])
    low, high = ordered[:, 0], np.fmax.reduce(ordered, axis=1)
    suspects: dict[float, list[str]] = {}
    for extremes, likely in ((low, (low <= -9) & (low % 1 == 0)), (high, np.isin(high, [999, 9999, 99999, 999999]))):
        for index in np.flatnonzero(likely):
            column, values, code = columns[index], ordered[index], float(extremes[index])
            others = values[(values != code) & ~np.isnan(values)]
            plain = column.role != "date" and not column.levels and (column.offset, column.scale) == (0, 1)
            if plain and (values == code).sum() > 1 and len(np.unique(others)) > 2 and (others / code < 0.25).all():
                suspects.setdefault(code, []).append(column.name)
    for code, names in suspects.items():
        mark = number_text(code)
        message = (
            f"{mark} recurs far from the other values in {listed(names, 4)}. If it means missing, use --na {mark}."
        )
        findings.notice("missing_code", message, *names)


def _duplicates(dataset: Dataset, findings: Findings) -> None:
    n, p = dataset.X.shape
    weights = np.random.default_rng(0).integers(2**63, size=p + 1, dtype=np.uint64) * 2 + 1
    hashes = np.einsum("ij,j->i", dataset.X.view(np.uint32), weights[1:], dtype=np.uint64, casting="unsafe")
    bits = dataset.y.view(np.uint64)
    hashes += (bits ^ (bits >> 32)) * weights[0]
    rows = dataset.report.rows
    training = np.sort(hashes[:rows])
    copies = np.count_nonzero(training[1:] == training[:-1])
    if copies >= max(DUPLICATES * rows, 2):
        findings.notice(
            "duplicates",
            f"{copies:,} of {rows:,} rows ({copies / rows:.0%}) are duplicates of another row. A tree has often "
            "seen the twin of a row that is out of its bag, which flatters the OOB and test errors.",
        )
    shared = np.count_nonzero(training[training.searchsorted(hashes[rows:]) % rows] == hashes[rows:])
    if shared >= max(DUPLICATES * (n - rows), 2):
        message = f"{shared:,} of {n - rows:,} test rows are also training rows, which flatters the test error."
        findings.notice("test_overlap", message)


def _class_sizes(report: DataReport, findings: Findings) -> None:
    sizes = dict(zip(report.classes, report.class_counts, strict=True))
    smallest, largest = min(sizes, key=sizes.__getitem__), max(sizes, key=sizes.__getitem__)
    if sizes[largest] >= IMBALANCE * sizes[smallest]:
        findings.notice(
            "imbalance",
            f"The classes are imbalanced: {largest!r} has {sizes[largest] / report.rows:.1%} of the rows and "
            f"{smallest!r} has {sizes[smallest] / report.rows:.1%}. The error rate hides how the small ones fare; "
            "look at recall and AUC, and try --class-weight balanced.",
            report.target,
        )
    if rare := [label for label, size in sizes.items() if size < RARE_CLASS]:
        findings.notice(
            "rare_class",
            f"Too rare to split between training and test, with under {RARE_CLASS} rows: {listed(rare, 5)}. "
            f"The sweep runs, but its figures for {'these classes' if rare[1:] else 'this class'} mean little.",
            report.target,
        )
