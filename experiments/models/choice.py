"""Which run an ID stands for, when one model is wanted."""

from pathlib import Path

from experiments.conclusions.tables import damage
from experiments.errors import ForestlabError
from experiments.records import Run
from experiments.sweeps.lookup import as_store, locate
from experiments.sweeps.result import SweepResult
from experiments.tracking import Store

Id = str | SweepResult | Run
StoreLike = Store | str | Path | None


def choose_run(id: Id, store: StoreLike) -> tuple[Store, Run]:
    """A run stands for itself, and a sweep for the run that it recommends."""
    if not isinstance(id, SweepResult):
        opened = as_store(store)
        found = locate(opened, id.run_id if isinstance(id, Run) else id)
        if found.run:
            return opened, found.run
        return opened, _recommended(SweepResult(found.sweep, found.runs, opened))
    return choose_run(_recommended(id), id.store if store is None else store)


def _recommended(result: SweepResult) -> Run:
    sweep = result.sweep
    short = sweep.sweep_id[:8]
    if sweep.kind != "sweep":
        raise ForestlabError(f"{short} holds a study's own tables and no model. Name one of its sweeps or runs.")
    if sweep.status != "finished":
        remedy = "Let it finish" if sweep.status == "running" else f"Resume it (forestlab resume {short})"
        raise ForestlabError(f"{short} is {sweep.status}, so it has no recommendation yet. {remedy}, or name a run.")
    faults = [*sweep.damage.values()] or (damage(result.runs, ["predictions"]) if result.recommended is None else [])
    if faults:
        raise ForestlabError(f"{faults[0]} Until then {short} recommends no run, but you can name one.")
    if not result.runs:
        raise ForestlabError(f"The runs of {short} were deleted. Restore one in the dashboard or the MLflow UI first.")
    if result.recommended is None:
        runs = ", ".join(f"{run.run_id[:8]} ({run.name})" for run in result.runs[:6])
        raise ForestlabError(f"{short} has no OOB figures to recommend a run by. Name one of its runs, such as {runs}.")
    return result.recommended
