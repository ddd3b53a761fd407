"""The job that measures a sweep's needed features and its selection curve, as a record of its own in the store."""

from collections.abc import Callable

from forestlab.conclusions import conclude
from forestlab.conclusions.needs import Needs
from forestlab.errors import ForestlabError
from forestlab.memory import thread_count
from forestlab.records import Run, Sweep
from forestlab.stopping import unwinding_on_signals
from forestlab.store import Store, SweepWriter
from forestlab.sweeps.lookup import Located, locate, stored_inputs, stored_spec
from forestlab.sweeps.needs import FEWEST_ROWS, Inquiry, refitted_run
from forestlab.sweeps.outputs import correlations
from forestlab.sweeps.plan import PlannedFit, versions
from forestlab.sweeps.progress import Meter
from forestlab.sweeps.runner import Runner


def measure(runner: Runner, store: Store, source: Located, top: int) -> Sweep:
    """On a run, or on the one that a sweep recommends. Gives the job's record."""
    stored_spec(sweep := source.sweep)  # refuses what is no sweep
    if sweep.status != "finished":
        short = sweep.sweep_id[:8]
        raise ForestlabError(f"{short} is {sweep.status}. Let it finish, or run: forestlab resume {short}")
    if (run := refitted_run(conclude(source.runs).whole().runs)) is None:
        raise ForestlabError(f"{source.id[:8]} has no run with trees to grow again.")
    return _start(runner, store, run, top)


def _start(runner: Runner, store: Store, run: Run, top: int, repeats: Sweep | None = None) -> Sweep:
    """`repeats` is an earlier job, with which this one is compared."""
    inquiry, threads = _inquiry(store, run, top), thread_count(runner.jobs)
    params = {"run_id": run.run_id, "top": top, "versions": versions()}
    with unwinding_on_signals(), store.start_job("needed", run.sweep, params, repeats) as writer:
        _measure(inquiry, writer, Meter(runner.progress), threads, repeats)
    return writer.sweep


def repeat(runner: Runner, store: Store, job: Sweep) -> Sweep:
    return _start(runner, store, *_order(store, job), repeats=job)


def resume(runner: Runner, store: Store, job: Sweep) -> Sweep:
    """Measure what the job still lacks."""
    if job.status == "finished":
        return job
    inquiry, threads = _inquiry(store, *_order(store, job)), thread_count(runner.jobs)
    earlier = next((one for one in store.sweeps() if job.rerun_kind and one.sweep_id == job.rerun_of), None)
    with unwinding_on_signals(), store.resume_sweep(job) as writer:
        _measure(inquiry, writer, Meter(runner.progress), threads, earlier)
    return writer.sweep


def _order(store: Store, job: Sweep) -> tuple[Run, int]:
    return locate(store, job.params["run_id"]).runs[0], int(job.params["top"])


def _inquiry(store: Store, run: Run, top: int) -> Inquiry:
    if not isinstance(top, int) or top < 1:
        raise ForestlabError(f"--top is a number of features, from 1; got {top!r}.")
    if run.sweep.details.n_train < FEWEST_ROWS:
        raise ForestlabError(f"Telling which features are needed takes at least {FEWEST_ROWS} training rows.")
    conclude([run]).whole()  # refuses a run that has lost its importances
    inputs = stored_inputs(store, run.sweep)
    return Inquiry(inputs, run, correlations(inputs, [run]), top)


def _measure(inquiry: Inquiry, writer: SweepWriter, meter: Meter, threads: int, earlier: Sweep | None) -> None:
    settings, meter.sweep_id = inquiry.settings(inquiry.job_trees), writer.sweep_id
    meter.expect([PlannedFit(0, settings, 0)])

    def counter(message: str) -> Callable[[int], None]:
        def count(trees: int) -> None:
            meter.count(settings, trees)
            meter.announce(message)

        return count

    try:
        if "needs" not in writer.sweep.tables:
            writer.log_table("needs", inquiry.needs(inquiry.refit_trees, threads, counter("Leaving features out")))
        for name, table in inquiry.selection(threads, counter("Keeping fewer features")).items():
            writer.log_table(name, table)
    except BaseException as error:
        error.add_note(f"To measure the rest: forestlab resume {writer.sweep_id[:8]}")
        raise
    job = writer.sweep
    if earlier and earlier.status == "finished":
        changed = [name for name in job.tables if not job.table(name).equals(earlier.table(name))]
        writer.log_match(not changed, [f"The table {name} differs." for name in changed])
    found = Needs(inquiry.run.sweep, job)
    counts = {
        "needed_features": len(found.features or ()),
        "smallest_set": found.selection.size if found.selection else 0,
    }
    writer.log_summary([found.sentence, *found.notes], counts)
