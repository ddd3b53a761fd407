"""Which runs may be drawn, paired or tuned together."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

from experiments.records import Run

T = TypeVar("T")


def group_by(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    """Groups in order of first appearance."""
    groups: dict[Hashable, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return list(groups.values())


def comparable_groups(runs: Sequence[Run]) -> list[list[Run]]:
    """Runs whose errors may share an axis: the same task and target, from data of the same name or content."""
    # A renamed copy of a file keeps its fingerprint, and an edited one keeps its name.
    names: dict[str, str] = {}
    for run in runs:
        names.setdefault(run.sweep.fingerprint or run.sweep.sweep_id, run.sweep.data_name)
    return group_by(
        runs, lambda run: (run.sweep.task, run.sweep.target, names[run.sweep.fingerprint or run.sweep.sweep_id])
    )


def why_unpaired(a: Run, b: Run) -> str | None:
    """Why two runs' predictions cannot be matched row by row, or None if they can."""
    one, other = a.sweep, b.sweep
    if one.sweep_id == other.sweep_id or (one.split_key and one.split_key == other.split_key):
        return None
    if (one.task, one.target) != (other.task, other.target):
        return "they predict different targets"
    if one.fingerprint != other.fingerprint:
        return "they were fitted on different data"
    return "they were fitted on different splits of the data"


def rivals(runs: Sequence[Run]) -> list[Run]:
    """The largest group of runs with the same rows and features, so that only their settings differ."""
    sweeps = group_by(runs, lambda run: run.sweep.sweep_id)
    alike = group_by(
        sweeps, lambda own: (own[0].sweep.split_key or own[0].sweep.sweep_id, own[0].sweep.details.features)
    )
    groups = [[run for own in group for run in own] for group in alike]
    # A refit on chosen features has a flattered OOB error, so it leads only when it is alone.
    return max(groups, key=lambda group: (group[0].sweep.rerun_kind != "top_features", len(group)), default=[])
