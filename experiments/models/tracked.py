"""A tracked model in the store: a sweep of one run. Measuring it, logging it, and rerunning it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from experiments.errors import ForestlabError
from experiments.forest import Grower
from experiments.measure import measure_grower
from experiments.models.recipe import DOCUMENT, NO_REGROWTH, Recipe, grow_recipe, stored_recipe
from experiments.models.withholding import honest_oob
from experiments.report import Notice
from experiments.settings import Settings
from experiments.sweeps.fitting import Repeat, join_repeats
from experiments.sweeps.job import Job, prepare
from experiments.sweeps.lookup import Located, stored_spec
from experiments.sweeps.progress import Meter
from experiments.sweeps.rerun import LABELS, rerun
from experiments.sweeps.result import SweepResult
from experiments.sweeps.runner import Runner, finish
from experiments.sweeps.tables import fit_metrics, fit_tables
from experiments.sweeps.threads import thread_count
from experiments.sweeps.variation import FILES, varied
from experiments.tracking import Store

# Options that change what is measured, and not the model.
MEASURING = {*LABELS, "positive", "test_permutation"}


@dataclass(frozen=True, kw_only=True)
class Tracked:
    name: str
    settings: Settings
    recipe: Recipe
    regrows: bool
    grower: Grower


def log_tracked(store: Store, job: Job, model: Tracked, threads: int, **links: Any) -> SweepResult:
    """Nothing is written until every tree has been checked and measured."""
    bench, spec = job.bench, job.bench.spec
    fold = bench.fold(0)
    fit = measure_grower(
        fold.table,
        model.grower,
        spec.seed,
        X_test=fold.X_test,
        y_test=bench.dataset.y[fold.split.test],
        threads=threads,
        test_permutation=spec.test_permutation,
    )
    del fit.scalars["fit_seconds"]  # it timed the reading of the trees
    fit, notices = honest_oob(fit, fold.table.y, bench.report, model.name)
    if not model.regrows:
        notices.append(Notice(kind="no_regrowth", message=f"{model.name} is measured in full. {NO_REGROWTH}"))
    repeat = Repeat(fit_metrics(fit, bench, fold.split), fit_tables(fit, bench, fold.split, 0))
    result = replace(join_repeats(model.settings, [repeat], spec.seed), name=model.name)

    about = {
        "report": bench.report.model_copy(update={"notices": tuple(notices)}),
        "estimator": {"class": model.recipe["class"], "params": model.recipe["params"], "regrows": model.regrows},
    }
    with store.start_sweep(
        name=spec.name or model.name,
        experiment=spec.experiment or bench.report.name,
        dataset=bench.dataset,
        details=job.details().model_copy(update=about),
        split_key=bench.split_key,
        blind=False,
        planned_runs=1,
        **links,
    ) as writer:
        writer.log_document(DOCUMENT, model.recipe)
        done = finish(job, store, writer, [writer.log_run(result, 0)], Meter(None))
    return done.with_sweep(writer.sweep)


def rerun_tracked(
    runner: Runner, store: Store, source: Located, options: Mapping[str, Any], top: int | None
) -> SweepResult:
    """A plain rerun fits the analyst's model again. Options that change the model give a sweep of ours on its rows."""
    details = source.sweep.details
    # The notices are about the model, and say nothing of the data.
    plain = details.model_copy(update={"report": details.report.model_copy(update={"notices": ()})})
    sweep = replace(source.sweep, load_details=lambda: plain)
    original = stored_spec(sweep)
    spec = varied(original, options)
    changed = {name for name, value in spec if value != getattr(original, name)}
    if top is not None or changed - MEASURING or any(options.get(name) for name in FILES):
        return rerun(runner, store, Located(sweep, source.runs, None), options, top)

    if not source.runs:
        raise ForestlabError(f"{source.id[:8]} has no finished run to repeat. Call track on the model again.")
    recipe, job, (run,) = stored_recipe(store, sweep), prepare(spec, store.dataset(sweep)), source.runs
    grower = grow_recipe(recipe, job.bench.fold(0).table)
    model = Tracked(name=run.name, settings=run.settings, recipe=recipe, regrows=True, grower=grower)
    kind = "variation" if changed.difference(LABELS) else "repeat"
    return log_tracked(store, job, model, thread_count(runner.jobs), rerun_of=source.id, rerun_kind=kind)
