"""A stored run's prediction intervals: calibrated on what it stored, or else on errors that are measured now."""

import numpy as np

from forestlab import forest
from forestlab.arrays import Rows
from forestlab.conclusions.held_out import held_out_part
from forestlab.conclusions.intervals import stored_calibration
from forestlab.errors import ForestlabError
from forestlab.explain.intervals import Calibration, check_level
from forestlab.forest import Grower, TrainingSet
from forestlab.forest.training import FOLDS
from forestlab.measure.fit import measure_grower
from forestlab.measure.spread import mean_and_spread
from forestlab.periods import blocks
from forestlab.records import Run
from forestlab.store import Store
from forestlab.sweeps.inputs import SweepInputs
from forestlab.sweeps.lookup import stored_spec
from forestlab.sweeps.outputs import own_units


def check_interval(run: Run, level: float) -> None:
    check_level(level)
    if run.sweep.profile.classes:
        raise ForestlabError(
            f"An interval needs a target that is a number, and {run.sweep.target!r} holds classes. "
            "The p_ columns say how sure each prediction is."
        )


def calibration_for(store: Store, run: Run, threads: int) -> Calibration:
    """Never from the test rows."""
    if f"{held_out_part(run)}_error" in run.metrics:
        run.table("predictions")  # a lost table is an error here
    return stored_calibration(run) or _measured(store, run, threads)


def _measured(store: Store, run: Run, threads: int) -> Calibration:
    """Out of bag if the run's bags can be trusted, and else on folds."""
    inputs = SweepInputs(stored_spec(run.sweep), store.dataset(run.sweep))
    training, seed, target = inputs.fold(0).training, inputs.spec.seed, inputs.profile.target_column

    def grower(rows: Rows | slice) -> Grower:
        return _grower(store, run, training, rows, seed, threads)

    prediction, spread = np.full((len(training.y), 1), np.nan), np.full(len(training.y), np.nan)
    if "oob_error" in run.metrics:
        nothing = training.take(slice(0))
        fit = measure_grower(training, grower(slice(None)), seed, X_test=nothing.X, y_test=nothing.y, threads=threads)
        assert fit.oob is not None
        prediction, spread = fit.oob, fit.spread["oob"]
    else:
        for rest, held in training.folds(FOLDS, inputs.spec.split_seed):
            if len(rest):
                prediction[held], spread[held] = mean_and_spread(grower(rest).grown(threads), training.X[held], threads)
    groups = training.groups.of_row if training.groups else None
    units = groups if training.times is None else blocks(training.times)
    truth, predicted = own_units(training.y, target), own_units(prediction[:, 0], target)
    return Calibration.of(truth, predicted, spread * target.scale, units, training.weights)


def _grower(store: Store, run: Run, training: TrainingSet, rows: Rows | slice, seed: int, threads: int) -> Grower:
    if not run.sweep.details.estimator:
        return forest.grow(training.take(rows), run.settings, seed, threads)
    from forestlab.models.fitted import grow_recipe, on_rows, stored_recipe  # loads scikit-learn

    return grow_recipe(on_rows(stored_recipe(store, run.sweep), rows, len(training.y)), training.take(rows))
