"""scikit-learn's histogram gradient boosting, stopped early on rows that respect groups and time."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OrdinalEncoder

from forestlab.arrays import Floats, Rows
from forestlab.forest import TrainingSet
from forestlab.parameters import Settings
from forestlab.rivals.fitted import LARGE, Rival, outputs, staged_errors, tuning_folds
from forestlab.weights import at

MOST_LEVELS = 255  # scikit-learn's limit; the rarer levels share one category
RARE_LEVEL = 5
SPARSEST = 1e-4  # scikit-learn fails on a column with no value in the sample that it bins
UNTUNED_ROUNDS = 30  # when no rows can be held out
MOST_FOLDS = 3
SMALL = 1_000  # rows
BUDGET = 2.5e6  # microseconds by `_options`' reckoning, and more in proportion beyond `BUDGET_ROWS`
BUDGET_ROWS = 50_000
FEWEST_ROUNDS, MOST_ROUNDS = 50, 500
MANY_CLASSES = 20  # a leaf's first step is as many times the rate as there are classes, so long steps overshoot


def _options(training: TrainingSet, rounds: int | None) -> dict[str, Any]:
    """From the table's shape alone. Where rounds are dear there are fewer, and each takes a longer step."""
    (rows, p), classes = training.X.shape, training.n_classes
    leaves = int(np.clip(rows**0.5 / (4 if classes else 3), 4, 31))
    bins = int(np.clip(rows / 16, 16, MOST_LEVELS))
    rate = 0.3 if classes and rows < SMALL else 0.1
    if rounds is None:
        a_tree = leaves * (60 + p * (0.3 + 0.01 * bins)) + 0.003 * rows * (p + 15)
        a_round = a_tree * (classes if classes > 2 else 1) * (1 if rows >= LARGE else MOST_FOLDS + 1)
        rounds = int(np.clip(BUDGET * max(1, rows / BUDGET_ROWS) / a_round, FEWEST_ROUNDS, MOST_ROUNDS))
    rate = min(max(round(15 / rounds, 2), rate), 0.15 if classes >= MANY_CLASSES else 0.5)
    return {
        "learning_rate": rate,
        "max_iter": rounds,
        "max_leaf_nodes": leaves,
        "max_bins": bins,
        "min_samples_leaf": int(np.clip(rows / 100, 3, 20)),
        "l2_regularization": 0.3 if classes >= MANY_CLASSES else 1.0,
        "max_features": 0.3 if p > 20 else 0.5 if p > 4 else 1.0,
        "n_iter_no_change": max(7, round(2 / rate)),
        "tol": 1 / rows if classes else 0.0,  # separable classes gain a little for ever
    }


def fit_boosting(
    training: TrainingSet, settings: Settings, seed: int, tick: Callable[[], None], settled: Mapping[str, float]
) -> Rival:
    y, options = training.y, _options(training, settings.rounds)
    prepare, text = _preparation(training, options["max_bins"])
    X, weights = prepare.fit_transform(training.X), training.row_weights(settings)
    options |= {"categorical_features": text if text.any() else None, "random_state": seed}
    options["learning_rate"] = settled.get("learning_rate", options["learning_rate"])

    def boost(rows: Rows, judged: Rows | None = None, **own: Any) -> Any:
        kind = HistGradientBoostingClassifier if training.n_classes else HistGradientBoostingRegressor
        model = kind(**options | own, early_stopping=True, validation_fraction=None)
        has_stalled = model._should_stop

        def after_round(scores: list[float]) -> bool:
            tick()
            return judged is not None and has_stalled(scores)

        model._should_stop = after_round  # it has no public hook between rounds
        check = {} if judged is None else {"X_val": X[judged], "y_val": y[judged], "sample_weight_val": weights[judged]}
        model.fit(*_digestible(X[rows], y[rows], weights[rows], training.n_classes), **check)
        del model._should_stop
        return model

    folds = [] if settled else tuning_folds(training, seed, MOST_FOLDS)
    models = [boost(rest, judged) for rest, judged in folds]
    held_out, curve = np.full((len(y), training.outputs), np.nan), np.empty(0)
    rounds = int(settled.get("rounds_kept", min(UNTUNED_ROUNDS, options["max_iter"])))
    # A large table does not miss a tenth of its rows, unless they are the latest.
    keep = len(y) >= LARGE and len(folds) == 1 and training.times is None and len(folds[0][1]) < 0.15 * len(y)
    if folds:
        sizes = [training.mass(judged) for _, judged in folds]
        scores = _mean_curve([model.validation_score_[1:] for model in models], sizes)
        rounds = int(scores.argmax()) + 1
        curves = []
        for model, (_, judged) in zip(models, folds, strict=True):
            del model._predictors[rounds:]
            held_out[judged] = outputs(model, X[judged])
            curves.append(staged_errors(model, X[judged], y[judged], at(training.weights, judged)))
        curve = _mean_curve(curves, sizes)
    model = models[0] if keep else boost(np.arange(len(y)), max_iter=rounds)
    chosen = {"rounds_kept": rounds, "rounds_allowed": options["max_iter"], "learning_rate": options["learning_rate"]}
    pipeline = Pipeline([("prepare", prepare), ("model", model)])
    return Rival(pipeline=pipeline, held_out=held_out, chosen=chosen, held_out_curve=curve)


def _preparation(training: TrainingSet, most: int) -> tuple[Pipeline, Any]:
    """The steps, and which of their columns are categories."""
    text = training.levels > 0
    steps = [FunctionTransformer(np.asarray, kw_args={"dtype": "float64"})]
    if text.any():
        levels = OrdinalEncoder(
            handle_unknown="use_encoded_value", unknown_value=np.nan, min_frequency=RARE_LEVEL, max_categories=most
        )
        steps.append(ColumnTransformer([("levels", levels, np.flatnonzero(text))], remainder="passthrough"))
    return make_pipeline(*steps).set_output(transform="default"), np.arange(len(text)) < text.sum()


def _digestible(X: Floats, y: Floats, weights: Floats, n_classes: int) -> tuple[Floats, Floats, Floats | None]:
    """An empty column becomes constant, and a class that the rows lack gets a row of no weight, to keep its place."""
    X[:, np.isfinite(X).mean(axis=0) < SPARSEST] = 0
    if len(absent := np.setdiff1d(np.arange(n_classes), y)):
        X, y = np.vstack([X, X[[0] * len(absent)]]), np.append(y, absent)
        weights = np.append(weights, np.zeros(len(absent)))
    return X, y, None if (weights == 1).all() else weights


def _mean_curve(curves: list[Floats], sizes: list[float]) -> Floats:
    """A fold that stopped sooner stays where it ended."""
    longest = max(map(len, curves))
    return np.average([np.pad(own, (0, longest - len(own)), "edge") for own in curves], axis=0, weights=sizes)
