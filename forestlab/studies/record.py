"""A study as the store holds it: finding it, reading it, and how a repeat differs from it."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from forestlab import api
from forestlab.errors import ForestlabError
from forestlab.records import Sweep
from forestlab.store import Store
from forestlab.studies import STUDIES
from forestlab.sweeps import lineage
from forestlab.sweeps.plan import versions
from forestlab.sweeps.result import SweepResult


@dataclass(frozen=True, eq=False, repr=False)
class StudyResult:
    """`sweep` is the closing record, which holds the study's own metrics, tables and sentences."""

    sweep: Sweep
    store: Store

    @property
    def sweep_id(self) -> str:
        return self.sweep.sweep_id

    @property
    def metrics(self) -> Mapping[str, float]:
        return self.sweep.metrics

    @property
    def sentences(self) -> tuple[str, ...]:
        return self.sweep.summary

    @cached_property
    def params(self) -> dict[str, Any]:
        params = self.store.document(self.sweep, "params")
        if params is None:
            raise ForestlabError(f"The parameters of {self.sweep_id[:8]} are gone from the store. Run the study again.")
        return params

    @property
    def parts(self) -> dict[str, str]:
        """The ID of each sweep, by the name that the script gave it."""
        return self.params.get("sweeps", {})

    def part(self, name: str) -> SweepResult:
        if name not in self.parts:
            raise ForestlabError(f"This study has no sweep {name!r}. It has: {', '.join(self.parts) or 'none'}.")
        return api.show(self.parts[name], store=self.store)

    @cached_property
    def main(self) -> SweepResult:
        """The study's main sweep; for a study that has none, its record."""
        return api.show(self.params.get("sweep_id", self.sweep_id), store=self.store)

    def table(self, name: str) -> pd.DataFrame:
        return self.sweep.table(name)

    def to_json(self) -> dict[str, Any]:
        """The main sweep's fields, and the study's own."""
        return self.main.to_json() | {
            "study_id": self.sweep_id,
            "sweeps": [{"part": name, "sweep_id": id} for name, id in self.parts.items()],
            "metrics": dict(self.metrics),
            "tables": list(self.sweep.tables),
            "summary": list(self.sentences),
        }

    def __repr__(self) -> str:
        return repr(SweepResult(self.sweep, [], self.store))


def latest(sweeps: Iterable[Sweep]) -> dict[str, Sweep]:
    """By study, its newest finished record among `sweeps`, which come newest first.

    One of `STUDIES` on a user's own data does not stand for that study.
    """
    found: dict[str, Sweep] = {}
    for sweep in sweeps:
        if sweep.kind == "study" and sweep.study and sweep.status == "finished" and not on_own_data(sweep):
            found.setdefault(sweep.study, sweep)
    return found


def on_own_data(record: Sweep) -> bool:
    return record.study in STUDIES and '"data": "' in record.params.get("options", "")


def missing(store: Store, names: Iterable[str]) -> list[str]:
    """Those of `names` that have not been run in this store, or whose main sweep has since been deleted."""
    sweeps = store.sweeps()
    alive = {None, *(sweep.sweep_id for sweep in sweeps)}
    present = latest(sweep for sweep in sweeps if sweep.params.get("sweep_id") in alive)
    return [name for name in names if name not in present]


def differences(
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
            faults = lineage.differences(original.part(name).runs, sweeps[name].runs)
        except ForestlabError as error:
            yield f"The sweep {name} could not be compared. {error}"
        else:
            yield from (f"{name}, {fault}" for fault in (["no run is shared."] if faults is None else faults[:-1]))
