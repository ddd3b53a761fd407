"""Running a script as a study, and repeating one from the store."""

from __future__ import annotations

import difflib
import inspect
from collections.abc import Callable, Mapping
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from experiments.api import StoreLike
from experiments.errors import ForestlabError
from experiments.records import Sweep
from experiments.report import ReadOptions
from experiments.settings import Engine
from experiments.studies import STUDIES
from experiments.studies.support.stored import StudyResult
from experiments.studies.support.study import Study
from experiments.sweeps.formats import study_engines
from experiments.sweeps.progress import OnProgress
from experiments.sweeps.spec import flag

if TYPE_CHECKING:
    from experiments.tracking import Store

Script = Callable[..., None]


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


def rerun_study(
    sweep: Sweep, store: Store, *, jobs: int | None = None, progress: OnProgress | None = None
) -> StudyResult:
    """Run a stored study's script again as it was run then, and record whether the numbers are the same."""
    if sweep.study is None or sweep.study not in STUDIES:
        raise ForestlabError(
            f"{sweep.sweep_id[:8]} was logged by your own script, {sweep.study}, and no code is run from a store. "
            "Run the script again, or rerun one of its sweeps."
        )
    original = StudyResult(sweep, store)
    options = dict(original.params["options"])
    if options.get("data"):  # The file may be gone. What the script took from it was logged as a table.
        table = original.table("data")
        options = {name: value for name, value in options.items() if name not in ReadOptions.model_fields}
        options |= {"data": table, "columns": list(table)}
    study = Study(
        sweep.study, store=store, jobs=jobs, progress=progress, **study_engines(original.params, sweep.format)
    )
    _call(_named(sweep.study)[1], study, options)
    study.options = original.params["options"]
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
    return name, import_module(f"experiments.studies.{name.replace('-', '_')}").run


def _name_of(function: Script) -> str:
    """A copy goes by its file's name, suffix and all, so that it is never taken for the study that it came from."""
    file = Path(inspect.getfile(function)).resolve()
    return file.stem.replace("_", "-") if file.parent == Path(__file__).resolve().parents[1] else file.name
