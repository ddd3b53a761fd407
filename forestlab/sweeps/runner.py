"""Run a plan and log it as it goes."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from forestlab.errors import ForestlabError, MissingArtifactError
from forestlab.memory import thread_count
from forestlab.records import Run, RunResult, Sweep, SweepDetails
from forestlab.stopping import unwinding_on_signals
from forestlab.store import Store, StoreUnavailableError, SweepWriter
from forestlab.store.snapshots import DROPPED, dropped_table
from forestlab.sweeps.lineage import differences
from forestlab.sweeps.lookup import StoreLike, as_store, locate
from forestlab.sweeps.plan import Plan
from forestlab.sweeps.progress import Meter, OnProgress
from forestlab.sweeps.result import SweepResult

if TYPE_CHECKING:
    from forestlab.forest import Grower
    from forestlab.sweeps.schedule import Schedule
    from forestlab.sweeps.sweep_tables import SweepTables


@dataclass(frozen=True, kw_only=True)
class Runner:
    """Where and how to run. None of it changes a result."""

    store: StoreLike = None
    jobs: int | None = None
    scheduler: str | None = None
    progress: OnProgress | None = None

    def start(
        self,
        plan: Plan,
        *,
        name: str | None = None,
        documents: Mapping[str, dict[str, Any]] | None = None,
        **links: Any,
    ) -> SweepResult:
        """Run a new sweep. `links` are its `study`, `rerun_of` and `rerun_kind`."""
        inputs, spec, store, meter = plan.inputs, plan.inputs.spec, as_store(self.store), Meter(self.progress)
        tables = _sweep_tables(plan, self.jobs, meter)
        with _stoppable(meter), self._fitting(plan, (), meter, tables) as fitting:
            # Importing MLflow and creating a store take seconds, which the fits that are under way put to use.
            meter.announce("Opening the store")
            with store.start_sweep(
                name=name or spec.name or inputs.profile.name,
                experiment=spec.experiment or inputs.profile.name,
                dataset=inputs.dataset,
                details=plan.details(),
                split_key=inputs.split_key,
                blind=spec.blind,
                planned_runs=len(plan.grid),
                **links,
            ) as writer:
                meter.sweep_id = writer.sweep_id
                if inputs.dataset.dropped and store.address.database:  # what was dropped stays on this machine
                    writer.log_table(DROPPED, dropped_table(inputs.dataset))
                for key, document in (documents or {}).items():
                    writer.log_document(key, document)
                result = finish(plan, store, writer, fitting.log(writer), tables)
        return result.with_sweep(writer.sweep)

    def resume(self, plan: Plan, sweep: Sweep) -> SweepResult:
        """Fit only the runs that a sweep lacks. One that was deleted stays so."""
        store, meter = as_store(self.store), Meter(self.progress)
        tables = _sweep_tables(plan, self.jobs, meter)
        with _stoppable(meter), store.resume_sweep(sweep) as writer:
            meter.sweep_id = writer.sweep_id
            earlier = store.runs([sweep.sweep_id], deleted=True)
            with self._fitting(plan, {run.position for run in earlier}, meter) as fitting:
                runs = [run for run in earlier if not run.deleted] + fitting.log(writer)
            result = finish(plan, store, writer, runs, tables)
        return result.with_sweep(writer.sweep)

    @contextmanager
    def _fitting(
        self, plan: Plan, finished: Collection[int], meter: Meter, tables: SweepTables | None = None
    ) -> Iterator[Schedule]:
        """Start fitting at once. Leaving the block stops the fits."""
        from forestlab.sweeps.executors import working  # loads Numba, which reading results never needs
        from forestlab.sweeps.schedule import Schedule

        with working(plan.inputs, plan.planned_fits(), meter, jobs=self.jobs, scheduler=self.scheduler) as workers:
            yield Schedule(plan, finished, workers, meter, tables)


def _sweep_tables(plan: Plan, jobs: int | None, meter: Meter, grower: Grower | None = None) -> SweepTables:
    """Made before any work, since `thread_count` refuses where `ulimit -v` leaves too little room."""
    threads = thread_count(jobs)
    from forestlab.sweeps.sweep_tables import SweepTables  # loads Numba

    return SweepTables(plan.inputs, threads, meter, grower)


def log_single_run(
    store: Store,
    plan: Plan,
    result: RunResult,
    details: SweepDetails,
    *,
    documents: Mapping[str, Mapping[str, Any]] | None = None,
    grower: Grower | None = None,
    **about: Any,
) -> SweepResult:
    """A sweep of one run that was fitted elsewhere, with any trees in `grower`. `about` is for `start_sweep`."""
    inputs = plan.inputs
    with store.start_sweep(
        dataset=inputs.dataset,
        details=details,
        split_key=inputs.split_key,
        blind=inputs.spec.blind,
        planned_runs=1,
        **about,
    ) as writer:
        for key, document in (documents or {}).items():
            writer.log_document(key, document)
        done = finish(plan, store, writer, [writer.log_run(result, 0)], _sweep_tables(plan, None, Meter(None), grower))
    return done.with_sweep(writer.sweep)


def finish(plan: Plan, store: Store, writer: SweepWriter, runs: list[Run], tables: SweepTables) -> SweepResult:
    """Log what belongs to the sweep as a whole: its own tables, how it compares with its original, its summary."""
    from forestlab.sweeps.alternatives import other_validations  # these load Numba too
    from forestlab.sweeps.outputs import points

    for name, table in tables.complete(runs).items() if runs else ():
        writer.log_table(name, table)
    plan.inputs.release()
    judged = runs and not writer.sweep.all_rows_of
    if judged and len(others := other_validations(plan.inputs, runs, tables.threads)):
        writer.log_table("validations", others)
    if len(plan.inputs.features) == 2:
        writer.log_table("points", points(plan.inputs))
    result = SweepResult(writer.sweep, sorted(runs, key=lambda run: run.position), store).with_sweep(writer.sweep)
    original, kind = result.sweep.rerun_of, result.sweep.rerun_kind
    if original and kind in ("repeat", "reveal"):
        try:
            found = differences(locate(store, original).runs, result.runs, oob_only=kind == "reveal")
            if found is not None:
                writer.log_match(not found, found)
        except MissingArtifactError as error:
            writer.log_match(None, [f"This rerun could not be compared with its original. {error}"])
        except ForestlabError:  # The original was deleted in the meantime, which is no reason to fail the rerun.
            pass
    errors = result.recommended.metrics if result.recommended else {}
    names = ("oob_error", "forward_error", "test_error")
    headline = {f"recommended_{name}": errors[name] for name in names if name in errors}
    writer.log_summary([line for answer in result.answers for line in (answer.sentence, *answer.notes)], headline)
    return result


@contextmanager
def _stoppable(meter: Meter) -> Iterator[None]:
    """Add to whatever stops the sweep a note on how to go on."""
    try:
        with unwinding_on_signals():
            yield
    except BaseException as error:
        if meter.sweep_id and not isinstance(error, StoreUnavailableError):  # that one says it already
            error.add_note(f"Finished runs are kept. To fit the rest: forestlab resume {meter.sweep_id[:8]}")
        raise
