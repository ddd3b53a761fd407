"""Things about a data set that change how far its results can be trusted."""

import numpy as np
from numpy.typing import NDArray

from forestlab.arrays import Features, Floats
from forestlab.data.copies import row_hashes
from forestlab.data.dataset import Dataset
from forestlab.data.ties import Ties, check_given_split
from forestlab.io.findings import Findings
from forestlab.numerals import number_text
from forestlab.profile import DataProfile, Remedy
from forestlab.wording import listed

SAMPLE_ROWS = 2_000
SAMPLE_CELLS = 2_000_000
FEWEST_ROWS = 20
SHARED = 0.05
IMBALANCE = 9
RARE_CLASS = 5
LEAK = 0.02  # what a feature leaves of the differences in the target between two rows taken at random
BEYOND_TIME = 0.25  # and what it leaves of those between rows that are next to each other in time
FEWEST_PAIRS = 9
NEAR_COPY = 0.99
MOST_TERMS = 5


def add_notices(dataset: Dataset, ties: Ties, findings: Findings) -> None:
    profile = dataset.profile
    if profile.classes:
        _class_sizes(profile, findings)
    if profile.rows >= FEWEST_ROWS:
        rows = _sample(dataset)
        by_feature, y = np.ascontiguousarray(dataset.X[rows].T), dataset.y[rows]
        order = np.argsort(by_feature, axis=1, kind="stable")
        ordered = np.take_along_axis(by_feature, order, axis=1)
        _leaks(profile, by_feature, _single_leaks(ordered, order, y, ties.take(rows), profile), y, findings)
        _missing_codes(profile, ordered, y, findings)
    if dataset.held_out.any():
        _test_overlap(dataset, findings)
        check_given_split(dataset, findings)


def _sample(dataset: Dataset) -> NDArray[np.intp]:
    """Training rows in random order, with every class present however rare."""
    profile = dataset.profile
    size = min(max(SAMPLE_CELLS // dataset.X.shape[1], 200), SAMPLE_ROWS, profile.rows)
    random = np.random.default_rng(0)
    rows = random.choice(profile.rows, size, replace=False)
    rare = np.array(profile.class_counts) * size < 20 * profile.rows
    if size < profile.rows and rare.any():
        extra = np.flatnonzero(rare[dataset.y[: profile.rows].astype(np.intp)])
        rows = random.permutation(np.union1d(rows, random.choice(extra, min(len(extra), size // 4), replace=False)))
    return rows


def _missing_codes(profile: DataProfile, ordered: NDArray[np.float32], y: Floats, findings: Findings) -> None:
    """A repeated −200, −999 or 9999 far from all other values."""
    columns = [*profile.features, profile.target_column]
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
        message = f"{mark} recurs far from the other values in {listed(names, 4)}. If it means missing, mark it so."
        findings.notice("missing_code", message, *names, remedy=Remedy(option="na", values=(mark,)))


def _test_overlap(dataset: Dataset, findings: Findings) -> None:
    hashes, test = row_hashes(dataset), dataset.held_out
    shared = np.count_nonzero(np.isin(hashes[test], hashes[~test]))
    if shared >= max(SHARED * test.sum(), 2):
        message = f"{shared:,} of {test.sum():,} test rows are also training rows, which flatters the test error."
        findings.notice("test_overlap", message)


def _class_sizes(profile: DataProfile, findings: Findings) -> None:
    sizes = dict(zip(profile.classes, profile.class_counts, strict=True))
    smallest, largest = min(sizes, key=sizes.__getitem__), max(sizes, key=sizes.__getitem__)
    if sizes[largest] >= IMBALANCE * sizes[smallest]:
        findings.notice(
            "imbalance",
            f"The classes are imbalanced: {largest!r} has {sizes[largest] / profile.rows:.1%} of the rows and "
            f"{smallest!r} has {sizes[smallest] / profile.rows:.1%}. The error rate hides how the small ones fare; "
            "look at recall and AUC, and try weighting the classes.",
            profile.target,
            remedy=Remedy(option="class_weight", values=("balanced",)),
        )
    if rare := [label for label, size in sizes.items() if size < RARE_CLASS]:
        findings.notice(
            "rare_class",
            f"Too rare to split between training and test, with under {RARE_CLASS} rows: {listed(rare, 5)}. "
            f"The sweep runs, but its figures for {'these classes' if rare[1:] else 'this class'} mean little.",
            profile.target,
        )


def _leaks(profile: DataProfile, by_feature: Features, leaks: NDArray[np.intp], y: Floats, findings: Findings) -> None:
    if not len(leaks):
        if not profile.classes:
            _sum_leak(profile, by_feature, y, findings)
        return
    features = profile.features
    for name in (features[index].name for index in leaks):
        advice = "If it is derived from the target, or unknown when you predict, leave it out."
        _leak(findings, f"{name!r} alone gives the target away. {advice}", name)
    # A rounded copy falls short of a leak by itself, but takes its place once the leak is dropped.
    standard = _standardised(by_feature.astype(float))
    copies = np.flatnonzero(np.abs(np.einsum("ij,j->i", standard, standard[leaks[0]])) > NEAR_COPY * len(y))
    for name in (features[index].name for index in np.setdiff1d(copies, leaks)):
        message = f"{name!r} is nearly a copy of {features[leaks[0]].name!r}, so it too gives the target away."
        _leak(findings, message, name)


def _leak(findings: Findings, message: str, *names: str) -> None:
    findings.notice("leak", message, *names, remedy=Remedy(option="drop", values=names))


def _standardised(table: Floats) -> Floats:
    table -= table.mean(axis=1, keepdims=True)
    return table / np.maximum(table.std(axis=1, keepdims=True), np.finfo(float).tiny)


def _single_leaks(
    ordered: Features, order: NDArray[np.intp], y: Floats, ties: Ties, profile: DataProfile
) -> NDArray[np.intp]:
    """Sort the rows by a feature: if neighbours then share their target, that feature alone predicts it.

    `order` sorts each feature into `ordered`, and the rows are in random order. Neighbours of one group prove nothing,
    and nor does a feature that tells no more than the time does.
    """
    groups, classes = ties.codes, bool(profile.classes)
    cases = y if groups is None else np.unique(np.column_stack([y, groups]), axis=0)[:, 0]
    # With few cases outside the largest class, one feature of many separates them by luck.
    if len(cases) - np.unique(cases, return_counts=True)[1].max() < 5 + np.log2(len(order)):
        return np.empty(0, dtype=np.intp)
    left = _left_over(ordered, order, y, groups, classes)
    leaks = left <= LEAK
    if ties.times is not None:
        by_time = np.argsort(ties.times, kind="stable")[None]
        moments = np.unique(ties.times, return_inverse=True)[1].astype(np.float32)
        leaks &= left < BEYOND_TIME * _left_over(moments[by_time], by_time, y, groups, classes)
    ties_rows = {ties.validation.column, ties.validation.other and ties.validation.other.column}
    return np.flatnonzero(leaks & [column.origin.name not in ties_rows for column in profile.features])


def _left_over(
    ordered: Features, order: NDArray[np.intp], y: Floats, groups: NDArray[np.int32] | None, classes: bool
) -> Floats:
    """For each feature, how far the targets of neighbours differ, as a share of how far any two do."""
    _, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
    if classes:
        steps = (np.diff(codes.astype(np.int16)[order], axis=1) != 0).astype(np.float32)
        by_chance, unavoidable = 1 - np.sum((counts / len(y)) ** 2), len(counts) - 1
    else:
        ranks = (np.cumsum(counts) - counts / 2)[codes].astype(np.float32)
        steps = np.diff(ranks[order], axis=1) ** 2
        by_chance, unavoidable = 2 * ranks.var(), 0
    apart = np.ones(steps.shape, dtype=bool) if groups is None else np.diff(groups[order], axis=1) != 0
    tied = apart & (ordered[:, 1:].view(np.uint32) == ordered[:, :-1].view(np.uint32))
    pairs, ties = apart.sum(axis=1), tied.sum(axis=1)
    among_all = ((steps * apart).sum(axis=1) - unavoidable).clip(min=0) / np.maximum(pairs, 1)
    # Levels have no order, so for a feature of few values only rows that share a value are compared.
    among_ties = (steps * tied).sum(axis=1) / np.maximum(ties, 1)
    left = np.where(ties > 0.8 * (pairs + 1), among_ties, among_all) / by_chance
    return np.where(pairs >= FEWEST_PAIRS, left, np.inf)


def _sum_leak(profile: DataProfile, by_feature: Features, y: Floats, findings: Findings) -> None:
    """A target that is an exact weighted sum of a few features, as a total is of its parts."""
    whole = np.flatnonzero((np.isnan(by_feature).mean(axis=1) < 0.05) & (by_feature != by_feature[:, :1]).any(axis=1))
    rows = ~np.isnan(by_feature[whole]).any(axis=0)
    if not 2 <= len(whole) <= min(200, rows.sum() / 3) or np.ptp(y[rows]) == 0:
        return
    table = _standardised(np.vstack([by_feature[whole], y])[:, rows])
    parts, total = table[:-1], table[-1]
    weights = np.linalg.lstsq(parts @ parts.T, parts @ total, rcond=None)[0]
    features = profile.features
    names = [features[index].name for index in whole[np.abs(weights) > 1e-3]]
    if np.std(total - weights @ parts) < 1e-4 and len(names) <= MOST_TERMS:
        message = f"The target is an exact weighted sum of {listed(names)}, so together they give it away."
        _leak(findings, f"{message} If they are its parts, leave them out.", *names)
