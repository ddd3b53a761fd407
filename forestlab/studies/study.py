"""A study: what a script writes to, and running and repeating it."""

import difflib
import inspect
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd

from forestlab import api
from forestlab.errors import ForestlabError
from forestlab.io.sources import Source
from forestlab.kinds import TREE_MODELS
from forestlab.parameters import FULL_TREES, Engine
from forestlab.profile import ReadOptions
from forestlab.records import Run, Sweep
from forestlab.spelling import flag
from forestlab.store import Store
from forestlab.studies import STUDIES
from forestlab.studies.record import StudyResult, differences
from forestlab.studies.unsealing import hindsight, score_table, verdict_sentences
from forestlab.sweeps.formats import study_engines, study_options
from forestlab.sweeps.lookup import Id, StoreLike, as_store, locate
from forestlab.sweeps.notebook import shows_progress
from forestlab.sweeps.plan import versions
from forestlab.sweeps.progress import OnProgress, Progress
from forestlab.sweeps.rerun import rerun as rerun_sweep
from forestlab.sweeps.rerun import with_frames_named
from forestlab.sweeps.result import SweepResult
from forestlab.sweeps.runner import Runner
from forestlab.sweeps.spec import make_spec

Item = TypeVar("Item")
Script = Callable[..., None]
SCRIPTS = "forestlab.experiments"


class Study:
    """Sweeps reach the store as they run. The rest is logged by `finish`, as one MLflow run that links to them."""

    def __init__(
        self,
        name: str,
        *,
        store: StoreLike = None,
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
        """`forestlab.sweep` on the study's store and engine. `part` names it within the study.

        A study is about trees, so the rivals are fitted only if `models` names them, and nothing is raced unless
        `trees` is auto.
        """
        options = {"engine": self.engine, "name": f"{self.name}: {part}", "experiment": self.name} | options
        options.setdefault("models", TREE_MODELS)
        options.setdefault("trees", FULL_TREES)
        if self.tree_engine != self.engine:
            options.setdefault("tree_engine", self.tree_engine)
        return self._keep(part, api.sweep(data, target, study=self.name, **self._running, **options))

    def reveal(self, part: str, blind: SweepResult) -> SweepResult:
        return self._keep(part, api.reveal(blind, **self._running))

    def rerun(self, part: str, id: Id, **options: Any) -> SweepResult:
        options.setdefault("name", f"{self.name}: {part}")
        return self._keep(part, rerun(id, **self._running, **options))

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

    def judge(self, revealed: SweepResult, chosen: Run) -> None:
        """Log and say how the run that was chosen blind did on the test rows."""
        best = min(run.metrics["test_error"] for run in revealed.runs)
        self.log(verdict=score_table(revealed, chosen), test_error=chosen.metrics["test_error"], best_test_error=best)
        self.say(*verdict_sentences(revealed), hindsight(revealed, chosen))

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
            name=f"{self.name} on {data}" if (data := self.options.get("data")) else self.name,
            params=params,
            metrics=self.metrics,
            tables=self.tables,
            summary=self.sentences,
            rerun_of=rerun_of.sweep_id if rerun_of else None,
        )
        if rerun_of:
            found = differences(rerun_of, self.metrics, self.tables, self.sweeps)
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


@shows_progress
def run_study(
    script: str | Script,
    *,
    store: StoreLike = None,
    engine: Engine = "native",
    jobs: int | None = None,
    progress: OnProgress | None = None,
    **options: Any,
) -> StudyResult:
    """Run one of `STUDIES`, or your own function of a `Study`. `options` are the script's keyword arguments."""
    name, function = _named(script) if isinstance(script, str) else (_name_of(script), script)
    study = Study(name, store=store, engine=engine, jobs=jobs, progress=progress)
    _call(function, study, options)
    return study.finish()


@shows_progress
def rerun(
    id: Id,
    *,
    store: StoreLike = None,
    top_features: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: OnProgress | None = None,
    **options: Any,
) -> SweepResult:
    """Repeat a sweep, one run or a study from the store alone. With `options` it is a variation.

    `top_features=k` refits on the k leading features, and the result's `answers` say what that costs.
    """
    options, opened = with_frames_named(options), as_store(store, id)
    source = locate(opened, id)
    if source.sweep.kind != "sweep" and (options or top_features is not None):
        whose = "study" if source.sweep.kind == "study" else "job"
        raise ForestlabError(f"{source.id[:8]} holds a {whose}'s own tables, so its rerun takes no sweep options.")
    if source.sweep.kind == "study":
        return api.show(_rerun_study(source.sweep, opened, jobs, progress).sweep_id, store=opened)
    runner = Runner(store=opened, jobs=jobs, scheduler=scheduler, progress=progress)
    if source.sweep.kind == "needed":
        from forestlab.sweeps import needs_job

        return SweepResult(needs_job.repeat(runner, opened, source.sweep), [], opened)
    if source.sweep.details.estimator:
        from forestlab.models.track import rerun_tracked

        return rerun_tracked(runner, opened, source, options, top_features)
    return rerun_sweep(runner, opened, source, options, top_features)


def _rerun_study(sweep: Sweep, store: Store, jobs: int | None, progress: OnProgress | None) -> StudyResult:
    """Run a stored study's script again as it was run then, and record whether the numbers are the same."""
    if sweep.study is None or sweep.study not in STUDIES:
        raise ForestlabError(
            f"{sweep.sweep_id[:8]} was logged by your own script, {sweep.study}, and no code is run from a store. "
            "Run the script again, or rerun one of its sweeps."
        )
    original = StudyResult(sweep, store)
    options = stored = study_options(sweep.study, original.params["options"], sweep.format)
    if options.get("data"):  # The file may be gone. What the script took from it was logged as a table.
        table = original.table("data")
        options = {name: value for name, value in options.items() if name not in ReadOptions.model_fields}
        options |= {"data": table, "columns": list(table)}
    study = Study(
        sweep.study, store=store, jobs=jobs, progress=progress, **study_engines(original.params, sweep.format)
    )
    _call(_named(sweep.study)[1], study, options)
    study.options = stored
    return study.finish(rerun_of=original)


def _call(function: Script, study: Study, options: Mapping[str, Any]) -> None:
    parameters = list(inspect.signature(function).parameters.values())[1:]
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
        known = {parameter.name for parameter in parameters}
        if unknown := [flag(name) for name in options if name not in known]:
            raise ForestlabError(f"The study {study.name} takes no {' or '.join(unknown)}.")
    study.options = dict(options)
    if (data := options.get("data")) is not None:
        # A store may be shared, and a folder's name says things about this machine.
        study.options["data"] = Path(data).name if isinstance(data, str | Path) else "a DataFrame"
    function(study, **options)


def _named(typed: str) -> tuple[str, Script]:
    name = typed.lower().replace("_", "-")
    if name not in STUDIES:
        nearest = difflib.get_close_matches(name, STUDIES, n=1)
        hint = f"Did you mean {nearest[0]}?" if nearest else f"The studies are {', '.join(STUDIES)}."
        raise ForestlabError(f"There is no study {typed!r}. {hint}")
    return name, import_module(f"{SCRIPTS}.{name.replace('-', '_')}").run


def _name_of(function: Script) -> str:
    """A copy goes by its file's name, suffix and all, so that it is never taken for the study that it came from."""
    file, ours = Path(inspect.getfile(function)).resolve(), Path(inspect.getfile(import_module(SCRIPTS))).resolve()
    return file.stem.replace("_", "-") if file.parent == ours.parent else file.name
