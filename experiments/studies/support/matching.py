"""Whether a study's rerun gave the numbers of its original: metrics, tables and every sweep."""

from collections.abc import Iterator, Mapping

import pandas as pd

from experiments.errors import ForestlabError
from experiments.studies.support.stored import StudyResult
from experiments.sweeps.differences import differences
from experiments.sweeps.job import versions
from experiments.sweeps.result import SweepResult


def study_differences(
    original: StudyResult,
    metrics: Mapping[str, float],
    tables: Mapping[str, pd.DataFrame],
    sweeps: Mapping[str, SweepResult],
) -> list[str]:
    """A sentence for each difference. What can no longer be read counts as one, since nothing shows it is the same."""
    found = [
        f"{name} went from {original.metrics.get(name)!r} to {metrics.get(name)!r}."
        for name in sorted({*original.params.get("metrics", ()), *metrics})  # not what was logged to it since
        if original.metrics.get(name) != metrics.get(name)
    ]
    found += [*_tables(original, tables), *_sweeps(original, sweeps)]
    now = versions()
    moved = [f"{name} {then}" for name, then in original.params["versions"].items() if then != now.get(name)]
    return [*found, f"The original ran on other versions: {', '.join(moved)}."] if found and moved else found


def _tables(original: StudyResult, tables: Mapping[str, pd.DataFrame]) -> Iterator[str]:
    yield from (f"Only one of the two has the table {name}." for name in sorted({*original.sweep.tables} ^ {*tables}))
    for name in sorted({*original.sweep.tables} & {*tables}):
        try:
            old, new = (table.astype(object) for table in (original.table(name), tables[name]))
            if changed := [column for column in old.columns.union(new.columns) if not _same(old, new, column)]:
                yield f"The table {name} differs in {', '.join(changed)}."
        except ForestlabError as error:
            yield f"The table {name} could not be compared. {error}"


def _same(old: pd.DataFrame, new: pd.DataFrame, column: str) -> bool:
    return column in old and column in new and old[column].equals(new[column])


def _sweeps(original: StudyResult, sweeps: Mapping[str, SweepResult]) -> Iterator[str]:
    yield from (f"Only one of the two has the sweep {name}." for name in sorted({*original.parts} ^ {*sweeps}))
    for name in sorted({*original.parts} & {*sweeps}):
        try:
            faults = differences(original.part(name).runs, sweeps[name].runs)
        except ForestlabError as error:
            yield f"The sweep {name} could not be compared. {error}"
        else:
            yield from (f"{name}, {fault}" for fault in (["no run is shared."] if faults is None else faults[:-1]))
