"""Which runs may be compared, and whether two differ by more than the luck of the rows and the seeds."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeVar

import numpy as np

from forestlab import wording
from forestlab.conclusions.held_out import Losses, Part, held_out_part, judged_part, losses_at, scores
from forestlab.conclusions.stats import ALPHA, holm, mcnemar, mean_variance, pool, t_above, t_quantile
from forestlab.conclusions.subjects import gather, held_out_alike, same_split, same_subject, weighted_alike
from forestlab.parameters import Task
from forestlab.records import Run, Sweep
from forestlab.weights import at, mean

T = TypeVar("T")
Method = Literal["paired t", "corrected paired t", "exact McNemar", "Nadeau–Bengio corrected t"]


def group_by(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    """Groups in order of first appearance."""
    groups: dict[Hashable, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return list(groups.values())


def comparable_groups(runs: Sequence[Run]) -> list[list[Run]]:
    """Runs whose errors may share an axis: they predict the same thing, and hold rows out alike."""
    subjects = gather((run.sweep for run in runs), same_subject)
    groups = (group for own in subjects for group in gather(own, held_out_alike))
    place = {sweep.sweep_id: index for index, group in enumerate(groups) for sweep in group}
    return group_by(runs, lambda run: place[run.sweep.sweep_id])


def why_unpaired(a: Run, b: Run) -> str | None:
    """Why two runs' predictions cannot be matched row by row, or None if they can."""
    one, other = a.sweep, b.sweep
    if same_split(one, other):
        return None
    if not same_subject(one, other):
        return "they predict different targets"
    if bool(one.all_rows_of) != bool(other.all_rows_of):
        return "a refit on all rows has no test rows of its own"
    if not weighted_alike(one, other):
        first, second = (f"weighted by {sweep.weight}" if sweep.weight else "unweighted" for sweep in (one, other))
        return f"the one's errors are {first}, and the other's {second}"
    if not held_out_alike(one, other):
        return f"the one is tested on {one.details.tested_on}, and the other on {other.details.tested_on}"
    if one.profile.rows + one.profile.test_rows != other.profile.rows + other.profile.test_rows:
        return "they were fitted on different rows"
    return f"they were fitted on different splits of the data{' or different weights' * bool(one.weight)}"


def shared_part(*runs: Run) -> Part:
    """The rows to compare on. Training rows will not do if features were chosen on them, or they are held out apart."""
    sweeps = {run.sweep.sweep_id: run.sweep for run in runs}.values()
    unlike = any(sweep.rerun_kind == "top_features" or not held_out_alike(sweep, runs[0].sweep) for sweep in sweeps)
    return (
        "test"
        if unlike and len(sweeps) > 1 and all("test_error" in run.metrics for run in runs)
        else judged_part(*runs)
    )


@dataclass(frozen=True, kw_only=True)
class Difference:
    """The first run's mean loss less the second's, with its 95% interval and two-sided p-value."""

    value: float
    se: float
    df: float
    p: float
    method: Method

    @property
    def interval(self) -> tuple[float, float]:
        half = t_quantile(self.df) * self.se
        return self.value - half, self.value + half

    @property
    def largest(self) -> float:
        """The largest difference, either way, that the interval still allows."""
        return max(map(abs, self.interval))


def _t_test(value: float, terms: list[tuple[float, float]], method: Method) -> Difference:
    se, df = pool(terms)
    return Difference(value=value, se=se, df=df, p=2 * float(t_above(abs(value), se, df)), method=method)


def difference(
    a: Losses, b: Losses, sweep: Sweep, part: Part, seeds: list[tuple[float, float]] | None = None
) -> Difference | None:
    """The paired test that suits how the sweep split its rows. None with under two rows, groups or times in common.

    It is about the two kinds of model, so it allows for the luck of the training rows too. With `seeds`, the runs'
    (variance, df) terms, it is about fits to these very rows, which is what tuning asks.
    """
    if np.array_equal(a.rows, b.rows):
        by_row, units, weights = a.by_row - b.by_row, a.units, a.weights
    else:
        _, in_a, in_b = np.intersect1d(a.rows, b.rows, assume_unique=True, return_indices=True)
        by_row, units = a.by_row[in_a] - b.by_row[in_b], None if a.units is None else a.units[in_a]
        weights = at(a.weights, in_a)
    if by_row.size < 2 or (units is not None and not np.ptp(units)):
        return None
    details, repeats = sweep.details, min(a.by_repeat.size, b.by_repeat.size)
    value, rows = mean(by_row, weights), mean_variance(by_row, units, weights)
    if details.resplit and repeats > 1:
        by_split = a.by_repeat[:repeats] - b.by_repeat[:repeats]
        variance, df = mean_variance(by_split)
        if part != "test":
            splits = variance, seeds[0][1] if seeds else df
            return _t_test(float(by_split.mean()), [rows, splits], "paired t")
        corrected = variance * (1 + repeats * details.n_test / details.n_train)
        if corrected > 0:
            return _t_test(float(by_split.mean()), [(corrected, df)], "Nadeau–Bengio corrected t")
        # Error counts can differ by the same amount on every split by chance, which is no proof of a difference.
    if seeds is None:
        # Nadeau and Bengio's allowance. It covers the seeds as well, whose noise also shrinks with the training rows.
        luck = rows[0] * min(a.n, b.n) / details.n_train
        shown = [mean_variance(side.by_repeat) for side in (a, b) if side.by_repeat.size > 1]
        by_seeds = sum(variance for variance, _ in shown) > luck
        return _t_test(value, [rows, *shown] if by_seeds else [(rows[0] + luck, rows[1])], "corrected paired t")
    plain = units is None and weights is None
    if not seeds and plain and sweep.task == "classification" and np.isin(by_row, (-1, 0, 1)).all():
        p = mcnemar(int((by_row > 0).sum()), int((by_row < 0).sum()))
        return Difference(value=value, se=rows[0] ** 0.5, df=rows[1], p=p, method="exact McNemar")
    return _t_test(value, [rows, *seeds], "paired t")


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """A paired verdict on two runs' errors, or the reason why there is none."""

    a: str  # run ids
    b: str
    a_name: str
    b_name: str
    task: Task | None
    part: Part
    difference: Difference | None = None  # a's error less b's
    gap: Difference | None = None  # the same as it is shown: in regression, a's RMSE less b's
    p: float | None = None  # allowing for the verdict's other pairs of the same two kinds of model
    reason: str | None = None
    trees: int | None = None  # the size that both are judged at, if one has more

    @property
    def different(self) -> bool:
        return self.p is not None and self.p < ALPHA

    @property
    def winner(self) -> str | None:
        """The better run's id, if the two can be told apart."""
        if self.difference is None or not self.different:
            return None
        return self.a if self.difference.value < 0 else self.b

    @property
    def sentence(self) -> str:
        if self.gap is None or self.p is None:
            return f"{self.a_name} and {self.b_name} get no paired verdict: {self.reason}."
        value, (low, high) = self.gap.value, self.gap.interval
        ahead, behind = (self.b_name, self.a_name) if value > 0 else (self.a_name, self.b_name)
        low, high = (low, high) if value > 0 else (-high, -low)
        error, write = wording.error_name(self.task, self.part), self.gap_text
        gap = f"{error} is the same" if write(abs(value)) == write(0) else f"{error} is {write(abs(value))} lower"
        claim = "beats" if self.different else "cannot be told from"
        # Without this, an interval clear of zero beside a large p would look like a contradiction.
        allowing = " allowing for the other pairs" if self.gap.p < ALPHA <= self.p else ""
        evidence = f"95% interval {write(low, unit=False)} to {write(high, unit=False)}, {wording.p_text(self.p)}"
        limit = "" if self.different else f"; any real difference is at most {write(self.gap.largest)}"
        size = f"with {self.trees:,} trees each, " if self.trees else ""
        return f"{ahead} {claim} {behind}: {size}its {gap} ({evidence}{allowing}){limit}."

    def gap_text(self, value: float, *, unit: bool = True) -> str:
        """The gap or an end of its interval, all to one precision."""
        return wording.gap_text(value, self.task, unit=unit, like=self.gap.largest if self.gap else None)


def _as_shown(found: Difference, a: Losses, b: Losses, task: Task | None) -> Difference:
    noise = wording.NOISE * max(a.mean, b.mean)
    value, se = (
        float(wording.shown_gap(size, a.mean, b.mean, task)) if abs(size) > noise else 0.0
        for size in (found.value, found.se)
    )
    return replace(found, value=value, se=se)


def part_of(run: Run, part: Part) -> Part:
    """Bags and folds both hold out training rows at random, so a run that has the one meets another's other."""
    own = held_out_part(run)
    return own if {own, part} == {"oob", "cv"} else part


def _why_not(a: Run, b: Run, part: Part) -> str | None:
    if reason := why_unpaired(a, b):
        return reason
    name = wording.PART_NAMES[part]
    for run in (a, b):
        if run.stopped_early:
            return f"{run.name} has too few trees to speak for its settings"
        if part == "oob" and run.kind.is_one_tree:
            return f"a {run.kind.label.lower()} has no OOB error, and they have no test results in common"
        if "error" not in scores(run, part_of(run, part)):
            return f"{run.name} has no {name} results"
        if part != "test" and run.sweep.rerun_kind == "top_features" and a.sweep.sweep_id != b.sweep.sweep_id:
            return f"choosing features flatters the {name} error, and they have no test results in common"
    return None


def _common_trees(a: Run, b: Run, part: Part) -> int | None:
    """`--trees auto` gives its winner more trees than the others, which must not decide between their settings."""
    uneven = a.settings.trees != b.settings.trees and a.planned_trees == b.planned_trees
    return min(a.settings.trees, b.settings.trees) if uneven and part != "all" else None


def compare_pair(a: Run, b: Run, part: Part, labels: dict[str, str]) -> Comparison:
    """Test two runs' errors on one part, with no allowance for other pairs."""
    found, gap, reason, trees = None, None, _why_not(a, b, part), _common_trees(a, b, part)
    if reason is None:
        first, second = (losses_at(run, part_of(run, part), "error", trees or run.settings.trees) for run in (a, b))
        if first is None or second is None:
            reason = "their stored predictions are incomplete"
        elif (found := difference(first, second, a.sweep, part)) is None:
            reason = "they have fewer than two independent scored rows in common"
        else:
            gap = _as_shown(found, first, second, a.sweep.task)
    return Comparison(
        a=a.run_id,
        b=b.run_id,
        a_name=labels[a.run_id],
        b_name=labels[b.run_id],
        task=a.sweep.task,
        part=part,
        difference=found,
        gap=gap,
        p=found.p if found else None,
        reason=reason,
        trees=trees,
    )


def allowing_for_each_other(pairs: Sequence[Comparison]) -> list[Comparison]:
    """With Holm's correction, for pairs that ask one question."""
    adjusted = iter(holm([pair.p for pair in pairs if pair.p is not None]).tolist())
    return [pair if pair.p is None else replace(pair, p=next(adjusted)) for pair in pairs]


def against_first(runs: Sequence[Run], part: Part) -> list[Comparison]:
    labels = wording.run_labels(runs)
    return allowing_for_each_other([compare_pair(runs[0], run, part, labels) for run in runs[1:]])
