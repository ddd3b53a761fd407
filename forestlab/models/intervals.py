"""A stored run's prediction intervals: calibrated on what it stored, or else on errors that are measured now."""

import numpy as np

from forestlab.conclusions.held_out import held_out_part
from forestlab.conclusions.intervals import stored_calibration
from forestlab.errors import ForestlabError
from forestlab.explain.intervals import Calibration, check_level
from forestlab.forest.training import FOLDS
from forestlab.measure.fit import measure_grower
from forestlab.measure.spread import mean_and_spread
from forestlab.models.regrowing import grower_of
from forestlab.periods import blocks
from forestlab.records import Run
from forestlab.store import Store
from forestlab.sweeps.lookup import stored_inputs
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
    inputs = stored_inputs(store, run.sweep)
    training, seed, target = inputs.fold(0).training, inputs.spec.seed, inputs.profile.target_column
    prediction, spread = np.full((len(training.y), 1), np.nan), np.full(len(training.y), np.nan)
    if "oob_error" in run.metrics:
        nothing, grower = training.take(slice(0)), grower_of(store, run, inputs, threads)
        fit = measure_grower(training, grower, seed, X_test=nothing.X, y_test=nothing.y, threads=threads)
        assert fit.oob is not None
        prediction, spread = fit.oob, fit.spread["oob"]
    else:
        for rest, held in training.folds(FOLDS, inputs.spec.split_seed):
            if len(rest):
                trees = grower_of(store, run, inputs, threads, rest).grown(threads)
                prediction[held], spread[held] = mean_and_spread(trees, training.X[held], threads)
    groups = training.groups.of_row if training.groups else None
    units = groups if training.times is None else blocks(training.times)
    truth, predicted = own_units(training.y, target), own_units(prediction[:, 0], target)
    return Calibration.of(truth, predicted, spread * target.scale, units, training.weights)
