"""What the public functions return: a sweep, its runs, and the answers drawn from them."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from experiments.conclusions import Answer, Conclusions, Verdict, compare_runs
from experiments.errors import ForestlabError
from experiments.records import Run, Sweep
from experiments.sweeps import display, lineage
from experiments.sweeps.listing import run_fields, sweep_fields

if TYPE_CHECKING:
    from experiments.tracking import Store


@dataclass(frozen=True, kw_only=True, eq=False)
class _Conclusions(Conclusions):
    """In a comparison, the verdict is on the runs that the user named, not on the best of each kind."""

    named: Sequence[Run] = field(default=(), repr=False)

    @cached_property
    def verdict(self) -> Verdict:
        return compare_runs(self.named) if self.named else super().verdict


@dataclass(eq=False, repr=False)
class SweepResult:
    """In a comparison, `runs` may come from several sweeps, and `sweep` is the first of them."""

    sweep: Sweep
    runs: list[Run]
    store: Store
    tolerance: float | None = None
    cost_ratio: float | None = None
    compared: Sequence[Run] = ()

    @property
    def sweep_id(self) -> str:
        return self.sweep.sweep_id

    @property
    def sweeps(self) -> list[Sweep]:
        return list({run.sweep.sweep_id: run.sweep for run in self.runs}.values()) or [self.sweep]

    @property
    def identical(self) -> bool | None:
        """Whether a plain rerun gave its original's numbers, timings aside. None for any other sweep."""
        return self.sweep.identical

    @property
    def differences(self) -> tuple[str, ...]:
        return self.sweep.differences

    @cached_property
    def conclusions(self) -> Conclusions:
        return _Conclusions(runs=tuple(self.runs), tolerance=self.tolerance, costs=self.cost_ratio, named=self.compared)

    @property
    def recommended(self) -> Run | None:
        """The run to use, chosen on OOB data alone."""
        return next((run for run in self.runs if run.run_id == self.conclusions.recommended_run_id), None)

    @cached_property
    def answers(self) -> list[Answer]:
        """The conclusions in words, after what a rerun found out about its original."""
        about_rerun = [] if self.compared else lineage.answers(self.store, self.sweep, self.conclusions.lead_run)
        return [*self.conclusions.details, *about_rerun]

    @property
    def summary(self) -> pd.DataFrame:
        """A row for each run: its settings, its errors, and how many trees are enough."""
        return pd.DataFrame(self._rows())

    def table(self, name: str) -> pd.DataFrame:
        """The runs' tables of this name, one below the other, or else the sweep's own."""
        if frames := [run.table(name) for run in self.runs if name in run.tables]:
            return pd.concat(frames, ignore_index=True)
        if name in self.sweep.tables:
            return self.sweep.table(name)
        known = sorted({*self.sweep.tables, *(table for run in self.runs for table in run.tables)})
        others = f"The tables are {', '.join(known)}." if known else "No run has finished."
        raise ForestlabError(f"There is no table {name!r} here. {others}")

    def to_json(self) -> dict[str, Any]:
        """The object that `--json` prints."""
        document = sweep_fields(self.sweep) | {
            "runs": self._rows(),
            "conclusions": self.conclusions.to_json(),
            "notices": [notice.model_dump(mode="json") for notice in display.notices(self)],
        }
        if self.sweep.kind == "study":
            document |= {"metrics": dict(self.sweep.metrics), "tables": list(self.sweep.tables)}
            document |= {"summary": list(self.sweep.summary)}
        if self.identical is not None:
            document |= {"identical": self.identical, "differences": list(self.differences)}
        return document | ({} if self.compared else lineage.to_json(self.store, self.sweep, self.conclusions.lead_run))

    def with_sweep(self, sweep: Sweep) -> SweepResult:
        """The same result once its sweep's record has moved on, keeping the conclusions already drawn."""
        later = copy.copy(self)
        later.sweep, later.runs = sweep, [replace(run, sweep=sweep) for run in self.runs]
        vars(later).pop("answers", None)
        return later

    def _rows(self) -> list[dict[str, Any]]:
        recommended = self.recommended
        return [
            run_fields(run)
            | {"enough_trees": self.conclusions.trees[run.run_id].enough}
            | {"recommended": run is recommended, "sweep_id": run.sweep.sweep_id}
            for run in self.runs
        ]

    def __repr__(self) -> str:
        return display.as_text(self)

    def _repr_html_(self) -> str:
        return display.as_html(self)
