"""Which rows a run's model was fitted on, and its link with the refit on all of them."""

from __future__ import annotations

from typing import TYPE_CHECKING

from forestlab import wording
from forestlab.conclusions import Answer
from forestlab.errors import ForestlabError
from forestlab.kinds import OUTSIDE
from forestlab.records import Run, Sweep

if TYPE_CHECKING:
    from forestlab.store import Store


def model_sentence(run: Run) -> str:
    details = run.sweep.details
    rows = (
        f"{details.n_train:,} of the {details.n_train + details.n_test:,}"
        if details.n_test
        else f"all {details.n_train:,}"
    )
    return f"The model is {run.name} ({run.run_id[:8]}), fitted on {rows} labelled rows."


def own_refits(store: Store, run: Run) -> list[Sweep]:
    """Without their reruns, which may have another cost ratio."""
    return [sweep for sweep in store.refits(run) if sweep.rerun_of == run.run_id and not sweep.deleted]


def stored_final(store: Store, run: Run) -> Run | None:
    finished = [sweep.sweep_id for sweep in own_refits(store, run) if sweep.status == "finished"]
    return next(iter(store.runs(finished)), None)


def why_not_yet(store: Store, run: Run) -> str | None:
    """Why the run may not be refitted on all rows yet."""
    sweep = run.sweep
    reveals = (one for one in store.sweeps(deleted=True) if one.reveals(sweep))
    if sweep.blind and not any(one.status == "finished" for one in reveals):
        return f"{sweep.name} is blind, and a refit on all rows would show how the model does on its test rows."
    return None


def can_refit(store: Store, run: Run) -> bool:
    return bool(run.sweep.details.n_test) and run.kind is not OUTSIDE and not why_not_yet(store, run)


def source_of(store: Store, sweep: Sweep) -> Run | None:
    """The run that a sweep refits on all rows, while the store holds it."""
    try:
        found = store.find(sweep.all_rows_of) if sweep.all_rows_of else None
    except ForestlabError:
        return None
    return found if isinstance(found, Run) else None


def answer(store: Store, sweep: Sweep) -> Answer:
    source = source_of(store, sweep)
    name = f"{source.name} ({source.run_id[:8]})" if source else "a run that is gone"
    tested = ""
    if source and "test_error" in source.metrics:
        error = (
            f"{wording.error_name(sweep.task, 'test')} {wording.error_text(source.metrics['test_error'], sweep.task)}"
        )
        tested = f"That run, fitted on {wording.count(source.sweep.details.n_train, 'row')}, has {error}."
    sentence = wording.Said(
        "It is the final model, for use and not for comparison.",
        f"It refits {name} on all {sweep.details.n_train:,} labelled rows, so no row is left to test it on.",
        tested,
    )
    return Answer("all_rows", "What is this model?", sentence)
