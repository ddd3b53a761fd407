"""What a script writes to: sweeps, and its own numbers, tables and sentences."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import pandas as pd

from experiments import api
from experiments.data import Source
from experiments.errors import ForestlabError
from experiments.settings import Engine
from experiments.studies.support.matching import study_differences
from experiments.studies.support.stored import StudyResult
from experiments.sweeps.job import versions
from experiments.sweeps.lookup import as_store
from experiments.sweeps.progress import OnProgress, Progress
from experiments.sweeps.result import SweepResult
from experiments.sweeps.spec import make_spec

Item = TypeVar("Item")


class Study:
    """Sweeps reach the store as they run. The rest is logged by `finish`, as one MLflow run that links to them."""

    def __init__(
        self,
        name: str,
        *,
        store: api.StoreLike = None,
        engine: Engine = "native",
        tree_engine: Engine | None = None,
        jobs: int | None = None,
        progress: OnProgress | None = None,
    ) -> None:
        self.name = name
        self.engine = make_spec({"engine": engine, "name": name}).engine
        self.tree_engine = tree_engine or self.engine
        self.store = as_store(store)
        self.options: dict[str, Any] = {}  # what the script was given; a rerun gives it the same
        self.metrics: dict[str, float] = {}
        self.tables: dict[str, pd.DataFrame] = {}
        self.sentences: list[str] = []
        self.sweeps: dict[str, SweepResult] = {}
        self.main: SweepResult | None = None  # the sweep that stands for the study: the first, unless it is set
        self._progress = progress
        self._running: dict[str, Any] = {"store": self.store, "jobs": jobs, "progress": self._report}

    def sweep(self, part: str, data: Source, target: str | None = None, **options: Any) -> SweepResult:
        """`experiments.sweep` on the study's store and engine. `part` names it within the study."""
        options = {"engine": self.engine, "name": f"{self.name}: {part}", "experiment": self.name} | options
        if self.tree_engine != self.engine:
            options.setdefault("tree_engine", self.tree_engine)
        return self._keep(part, api.sweep(data, target, study=self.name, **self._running, **options))

    def reveal(self, part: str, blind: SweepResult) -> SweepResult:
        return self._keep(part, api.reveal(blind, **self._running))

    def rerun(self, part: str, id: api.Id, **options: Any) -> SweepResult:
        options.setdefault("name", f"{self.name}: {part}")
        return self._keep(part, api.rerun(id, **self._running, **options))

    def log(self, **values: Any) -> None:
        """Numbers become metrics, and DataFrames tables. An undefined number is left out."""
        for name, value in values.items():
            if not re.fullmatch(r"\w+", name, re.ASCII):
                raise ForestlabError(f"Name what a study logs with letters, digits and underscores; got {name!r}.")
            if value is None:
                continue
            if isinstance(value, pd.DataFrame):
                self.tables[name] = value.reset_index(drop=not any(value.index.names))
            elif not pd.api.types.is_number(value):
                raise ForestlabError(f"A study logs numbers and DataFrames; {name} is a {type(value).__name__}.")
            elif math.isfinite(value):
                self.metrics[name] = float(value)

    def say(self, *sentences: str) -> None:
        self.sentences += sentences

    def steps(self, items: Sequence[Item], message: str) -> Iterator[Item]:
        """Go through `items`, and show how far the loop has come."""
        for done, item in enumerate(items):
            self._report(Progress(None, 0, 0, None, message, done / len(items)))
            yield item

    def finish(self, *, rerun_of: StudyResult | None = None) -> StudyResult:
        """Log the record. With `rerun_of`, it says whether the numbers are that study's."""
        params: dict[str, Any] = {"options": self.options, "versions": versions(), "metrics": list(self.metrics)}
        params |= {"engine": self.engine, "tree_engine": self.tree_engine}
        if self.main:
            parts = {part: result.sweep_id for part, result in self.sweeps.items()}
            params |= {"sweep_id": self.main.sweep_id, "sweeps": parts}
        record = self.store.log_study(
            study=self.name,
            name=self.name,
            params=params,
            metrics=self.metrics,
            tables=self.tables,
            summary=self.sentences,
            rerun_of=rerun_of.sweep_id if rerun_of else None,
        )
        if rerun_of:
            found = study_differences(rerun_of, self.metrics, self.tables, self.sweeps)
            with self.store.resume_sweep(record) as writer:
                writer.log_match(not found, found)
            record = writer.sweep
        return StudyResult(record, self.store)

    def _keep(self, part: str, result: SweepResult) -> SweepResult:
        self.sweeps[part] = result
        self.main = self.main or result
        return result

    def _report(self, state: Progress) -> None:
        if self._progress:
            self._progress(replace(state, message=f"{self.name}: {state.message}"))
