"""Fit one repeat of one configuration, and join a configuration's repeats into a run."""

import math
import statistics
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import pandas as pd

from forestlab.forest import Batch, TrainingSet, grow, predict
from forestlab.measure.fit import Fit, measure_grower
from forestlab.measure.forward import measure_forward
from forestlab.measure.rivals import measure_rival
from forestlab.measure.subforests import PARTS, Projection
from forestlab.parameters import FULL_TREES, Settings, run_name
from forestlab.records import RunResult
from forestlab.rivals import fit_rival
from forestlab.sweeps.inputs import SweepInputs, repeat_seed
from forestlab.sweeps.outputs import Predictor, fit_metrics, fit_tables, regions
from forestlab.sweeps.plan import PlannedFit
from forestlab.weights import at


class Repeat(NamedTuple):
    metrics: dict[str, float]
    tables: dict[str, pd.DataFrame]
    projection: Projection | None = None  # of an early fit; its rows are the data's


def fit_predictor(
    training: TrainingSet,
    settings: Settings,
    seed: int,
    threads: int = 1,
    tick: Callable[[], None] = lambda: None,
    settled: Mapping[str, float] | None = None,
) -> Predictor:
    """Any kind of model, unmeasured. `tick` is called often, and may raise to cancel.

    An ensemble's trees are grown anew at each call of the predictor, so give it all its rows at once.
    """
    if settings.kind.is_rival:
        return fit_rival(training, settings, seed, tick, settled)
    grower = grow(training, settings, seed, threads)

    def batches() -> Iterator[Batch]:
        for batch in grower.grown(threads):
            tick()
            yield batch

    return lambda X: predict(batches(), X)


def fit_model(
    inputs: SweepInputs,
    planned: PlannedFit,
    threads: int,
    on_trees: Callable[[int], None] | None,
    *,
    tuning: bool = True,
) -> tuple[Fit, Predictor]:
    """Where a kind of model meets the code that fits it. One without trees need only fill `Fit.test`.

    Without `tuning`, a fit along time skips its forward validation.
    """
    fold, seed = inputs.fold(planned.repeat), repeat_seed(inputs.spec.seed_of(planned.settings.kind), planned.repeat)
    y_test, weights_test = inputs.dataset.y[fold.split.test], at(inputs.weights, fold.split.test)
    if planned.settings.kind.is_rival:
        count = on_trees or (lambda _: None)
        measured = measure_rival(
            fold.training, planned.settings, seed, fold.X_test, y_test, partial(count, 0), weights_test
        )
        count(planned.settings.trees)
        return measured
    grower = grow(fold.training, planned.settings, seed, threads)
    fit = measure_grower(
        fold.training,
        grower,
        seed,
        X_test=fold.X_test,
        y_test=y_test,
        weights_test=weights_test,
        threads=threads,
        test_permutation=inputs.spec.test_permutation and not inputs.spec.blind and not planned.early,
        importances=planned.importances,
        in_parts=planned.settings.trees if planned.early or _spread_by_parts(inputs, planned.settings) else 0,
        on_trees=on_trees,
    )
    if tuning and fold.training.times is not None:
        regrow = partial(grow, settings=planned.settings, seed=seed, threads=threads)
        fit = measure_forward(fold.training, fit, regrow, seed, threads, on_trees)
    return fit, lambda X: predict(grower.grown(), X)


def _spread_by_parts(inputs: SweepInputs, settings: Settings) -> bool:
    return inputs.is_large and inputs.spec.repeats == 1 and settings.trees >= 4 * PARTS


def fit_repeat(
    inputs: SweepInputs, planned: PlannedFit, threads: int = 1, on_trees: Callable[[int], None] | None = None
) -> Repeat:
    split = inputs.fold(planned.repeat).split
    fit, predictor = fit_model(inputs, planned, threads, on_trees)
    tables = fit_tables(fit, inputs, split, planned.repeat)
    if planned.repeat == 0 and len(inputs.features) == 2:
        tables["regions"] = regions(inputs, predictor)
    scale, projection = inputs.fold(planned.repeat).training.loss_scale, None
    if planned.early and (held_out := fit.subforests.get("forward", fit.subforests.get("oob"))):
        projection = held_out.projection(planned.settings.trees / FULL_TREES, scale)
        projection = projection._replace(rows=split.train[projection.rows])
    elif not planned.early:
        for part, subforests in fit.subforests.items():
            fit.scalars |= {f"{part}_{name}": sd for name, sd in subforests.spread(scale).items()}
    return Repeat(fit_metrics(fit, inputs, split), tables, projection)


def join_repeats(settings: Settings, repeats: Sequence[Repeat], seed: int) -> RunResult:
    tables = {
        name: pd.concat([repeat.tables[name] for repeat in repeats if name in repeat.tables], ignore_index=True)
        for name in repeats[0].tables
    }
    rows = [{"repeat": r, "seed": repeat_seed(seed, r), **repeat.metrics} for r, repeat in enumerate(repeats)]
    tables["repeats"] = pd.DataFrame(rows)
    metrics = {}
    for name in tables["repeats"].columns[2:]:
        values = [repeat.metrics[name] for repeat in repeats if name in repeat.metrics]
        # An exact mean, so that repeats which agree give that very number.
        metrics[name] = statistics.mean(values)
        if len(values) > 1:
            metrics[f"{name}_sd"] = math.dist(values, [metrics[name]] * len(values)) / math.sqrt(len(values) - 1)
    return RunResult(name=run_name(settings), settings=settings, repeats=len(repeats), metrics=metrics, tables=tables)
