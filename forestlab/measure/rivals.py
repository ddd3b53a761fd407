"""Fitting a linear model or boosting, and measuring it."""

from collections.abc import Callable

import numpy as np

from forestlab.arrays import Features, Floats
from forestlab.forest import TrainingSet
from forestlab.forest.threads import cpu_timed
from forestlab.measure.measurement import Fit
from forestlab.parameters import Settings
from forestlab.rivals import Rival, fit_rival
from forestlab.weights import Weights


def measure_rival(
    training: TrainingSet,
    settings: Settings,
    seed: int,
    X_test: Features,
    y_test: Floats,
    tick: Callable[[], None],
    weights_test: Weights = None,
) -> tuple[Fit, Rival]:
    rival, fit_seconds = cpu_timed(lambda: fit_rival(training, settings, seed, tick))
    test, predict_seconds = cpu_timed(lambda: rival(X_test))
    fit = Fit(test=test, scalars=rival.chosen | {"fit_seconds": fit_seconds})
    part = fit.hold_out(rival.held_out, training)
    if len(X_test):
        fit.scalars["predict_seconds"] = 1000 * predict_seconds / len(X_test)
    if settings.kind.has_rounds:
        rounds = np.arange(1, int(rival.chosen["rounds_kept"]) + 1, dtype=np.int32)
        errors = {
            part: rival.held_out_curve,
            "test": rival.curve(X_test, y_test, weights_test) if len(X_test) else np.empty(0),
        }
        fit.curves = {"trees": rounds} | {
            f"{name}_error": curve * training.loss_scale if len(curve) else rounds * np.nan
            for name, curve in errors.items()
        }
    return fit, rival
