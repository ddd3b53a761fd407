"""A finished study as the store holds it: its sweeps, and one closing record of what the script logged."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from experiments.api import show
from experiments.errors import ForestlabError
from experiments.records import Sweep
from experiments.sweeps.result import SweepResult

if TYPE_CHECKING:
    from experiments.tracking import Store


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
        return show(self.parts[name], store=self.store)

    @cached_property
    def main(self) -> SweepResult:
        """The study's main sweep; for a study that has none, its record."""
        return show(self.params.get("sweep_id", self.sweep_id), store=self.store)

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
    """By study, its newest finished record among `sweeps`, which come newest first."""
    found: dict[str, Sweep] = {}
    for sweep in sweeps:
        if sweep.kind == "study" and sweep.study and sweep.status == "finished":
            found.setdefault(sweep.study, sweep)
    return found


def missing(store: Store, names: Iterable[str]) -> list[str]:
    """Those of `names` that have not been run in this store, or whose main sweep has since been deleted."""
    sweeps = store.sweeps()
    alive = {None, *(sweep.sweep_id for sweep in sweeps)}
    present = latest(sweep for sweep in sweeps if sweep.params.get("sweep_id") in alive)
    return [name for name in names if name not in present]
