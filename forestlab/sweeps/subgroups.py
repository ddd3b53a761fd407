"""Finding the column to split errors by: in the stored data, in a dropped column's outline, or in a file."""

from collections.abc import Sequence

import pandas as pd

from forestlab.conclusions import Conclusions, Part, conclude
from forestlab.conclusions.held_out import scored_parts
from forestlab.conclusions.subgroups import Subgroups, by_subgroup, row_losses
from forestlab.data.cutting import cut
from forestlab.data.subgroups import joined, stored_names, stored_values, values_in
from forestlab.errors import ForestlabError
from forestlab.io.sources import Source
from forestlab.names import find_column, fold
from forestlab.records import Run, Sweep
from forestlab.store import Store
from forestlab.store.snapshots import dropped_columns
from forestlab.wording import ABSENT

Files = Source | list[Source] | list[str] | None


def columns_at_hand(sweep: Sweep) -> list[str]:
    """Those that need no file: the dropped ones first."""
    return list(dict.fromkeys([*dropped_columns(sweep), *stored_names(sweep.profile)]))


def subgroups(store: Store, run: Run, by: str, files: Sequence[Source] = (), part: Part | None = None) -> Subgroups:
    """`files` are the sweep's own table and test file, for a column that the store does not hold in full."""
    dataset, profile = store.dataset(run.sweep), run.sweep.profile
    names = list(dict.fromkeys([*(column.name for column in profile.columns), *stored_names(profile)]))
    test_file = bool(dataset.held_out.any())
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
            f"The store does not hold {name!r} ({reason}). Give the original table, {profile.name}, with --data FILE."
        )
    # Only scored rows shape the bands, so nothing of a blind sweep's test rows shows in them.
    scored = values.index.isin(row_losses(run, part, test_file).index) & ~values.index.duplicated()
    return by_subgroup(run, cut(values[scored]).rename(name), part, test_file=test_file)


def subgroups_of(store: Store, conclusions: Conclusions, by: str | None, data: Files) -> list[Subgroups]:
    if not by:
        raise ForestlabError("--data is read only for the column that --by names. Name one.")
    if not conclusions.runs:
        raise ForestlabError("There is no finished run whose errors could be split by subgroup.")
    return [subgroups(store, run, by, as_files(data)) for run in _leading_runs(conclusions)]


def _leading_runs(conclusions: Conclusions) -> list[Run]:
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


def as_files(data: Files) -> Sequence[Source]:
    return [] if data is None else data if isinstance(data, list) else [data]


def table_cells(found: Subgroups) -> tuple[list[str], list[list[str]]]:
    """A header and rows, for the terminal and a notebook."""
    text = found.text
    rows = [
        [
            *(row["subgroup"], f"{row['rows']:,}", text(row["error"])),
            ABSENT if pd.isna(row["low"]) else f"{text(row['low'])} to {text(row['high'])}",
            *(text(row["baseline"]), found.remark(row)),
        ]
        for row in found.table.to_dict("records")
    ]
    return [found.column, "rows", found.measure, "95% interval", "baseline", ""], rows
