"""Finding the column to split errors by: in the stored data, in a dropped column's outline, or in a file."""

from collections.abc import Sequence

import pandas as pd

from forestlab.conclusions import Conclusions, Part, conclude
from forestlab.conclusions.subgroups import Subgroups, by_subgroup, row_losses, scored_parts
from forestlab.data.subgroups import cut, joined, stored_names, stored_values, values_in
from forestlab.errors import ForestlabError
from forestlab.io.sources import Source
from forestlab.records import Run, Sweep
from forestlab.store import Store
from forestlab.store.snapshots import dropped_columns
from forestlab.wording import find_column, fold


def columns_at_hand(sweep: Sweep) -> list[str]:
    """Those that need no file: the dropped ones first."""
    return list(dict.fromkeys([*dropped_columns(sweep), *stored_names(sweep.profile)]))


def subgroups(store: Store, run: Run, by: str, files: Sequence[Source] = (), part: Part | None = None) -> Subgroups:
    """`files` are the sweep's own table and test file, for a column that the store does not hold in full."""
    dataset, profile = store.dataset(run.sweep), run.sweep.profile
    names, test_file = [column.name for column in profile.columns], bool(dataset.held_out.any())
    # A file may have gained the column since it was swept.
    name = by if files and fold(by) not in map(fold, names) else find_column(by, names)
    if name in stored_names(profile):
        values = stored_values(dataset, name)
    elif files:
        parts = [values_in(file, dataset, name) for file in files]
        name, values = str(parts[0].name), joined(parts)
    elif name in dataset.dropped:
        return by_subgroup(run, dataset.dropped[name].rename(name), part, test_file=test_file)
    else:
        reason = next(column.reason for column in profile.columns if column.name == name)
        raise ForestlabError(
            f"The store does not hold {name!r} ({reason}). "
            f"Give the original table, {profile.name}, with --data FILE (in Python, data=)."
        )
    # Only scored rows shape the bands, so nothing of a blind sweep's test rows shows in them.
    scored = values.index.isin(row_losses(run, part, test_file).index) & ~values.index.duplicated()
    return by_subgroup(run, cut(values[scored]).rename(name), part, test_file=test_file)


def leading_runs(conclusions: Conclusions) -> list[Run]:
    """The run that each sweep's answers speak of, and those that were picked one by one."""
    whole = [run for run in conclusions.runs if run.run_id not in conclusions.picked]
    sweeps = dict.fromkeys(run.sweep.sweep_id for run in whole)
    if len(sweeps) == 1 and not conclusions.picked:
        leads = [conclusions.lead_run]
    else:
        leads = [conclude([run for run in whole if run.sweep.sweep_id == each]).lead_run for each in sweeps]
    chosen = [run for run in conclusions.runs if run in leads or run.run_id in conclusions.picked]
    return [run for run in chosen if scored_parts(run)] or chosen


def as_frame(found: Sequence[Subgroups]) -> pd.DataFrame:
    about = (
        {"run_id": each.run.run_id, "run": each.run.name, "column": each.column, "metric": each.metric}
        for each in found
    )
    frames = [each.table.assign(**first)[[*first, *each.table]] for each, first in zip(found, about, strict=True)]
    return pd.concat(frames, ignore_index=True)


def as_files(data: Source | Sequence[Source] | None) -> list[Source]:
    return [] if data is None else list(data) if isinstance(data, list | tuple) else [data]  # type: ignore[list-item]
