"""Ridge or logistic regression on prepared columns, with the penalty chosen inside the training rows."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize, sparse, special
from sklearn.compose import ColumnTransformer
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from forestlab.arrays import Floats
from forestlab.forest import TrainingSet
from forestlab.parameters import Settings
from forestlab.rivals.fitted import Fold, Rival, tuning_folds

# From the strongest. Ridge's alpha costs little to try; 1 / C takes a solve each, and longer with many classes.
ALPHAS, FOR_TWO_CLASSES = 10.0 ** np.arange(5, -3.5, -0.5), 10.0 ** np.arange(3, -3.5, -0.5)
FOR_MORE_CLASSES = 10.0 ** np.arange(2, -3, -1)
USUAL_PENALTY = 1.0  # when no rows can be held out
FEW_VALUES = 10  # a number with so few, such as a grade, gets a term for each value beside its slope
MOST_LEVELS = 1_000
MOST_TERMS = 5_000  # that are shared among the text columns
TAIL = 0.01
FENCES_STAY = 0.98  # unless the error without them is below this share of the error with them
SAMPLE = 20_000  # rows that describe a column
EXACT_UP_TO = 1_500  # terms or rows, for which ridge is solved in closed form
TUNING_STEPS, FINAL_STEPS = 30, 200
STEP_BUDGET = 1e9  # rows × (terms + overhead) × classes × steps, beyond which a solve gets fewer steps
LEAST_EFFORT = 0.25


class Solution(NamedTuple):
    penalty: float
    loss: float  # on the held-out rows
    held_out: Floats
    start: Floats | None  # a fold's coefficients, which the final solve sets out from


def fit_linear(
    training: TrainingSet, settings: Settings, seed: int, tick: Callable[[], None], settled: Mapping[str, float]
) -> Rival:
    folds, weights = [] if settled else tuning_folds(training, seed), training.row_weights(settings)
    fences, fenced = _fences(training), bool(settled.get("fenced", True))
    none = np.full_like(fences, np.inf) * [[-1], [1]]
    prepare = _preparation(training, fences if fenced else none)
    X = prepare.fit_transform(training.X)
    best = _tune(X, training, weights, folds, tick)
    if folds and not training.n_classes and ((fences[0] > training.X) | (fences[1] < training.X)).any():
        # A long tail may be no fault, and the very thing that the target follows.
        unfenced = _preparation(training, none)
        whole = unfenced.fit_transform(training.X)
        if (other := _tune(whole, training, weights, folds, tick)).loss < FENCES_STAY * best.loss:
            prepare, X, best, fenced = unfenced, whole, other, False
    penalty = settled.get("penalty", best.penalty)
    solve = _solver(X, training.y, weights, training.n_classes, FINAL_STEPS, tick)
    model = _estimator(solve(penalty, best.start), penalty, training.n_classes, settings)
    pipeline = Pipeline([("prepare", prepare), ("model", model)])
    return Rival(pipeline=pipeline, held_out=best.held_out, chosen={"penalty": penalty, "fenced": float(fenced)})


def _sample(training: TrainingSet) -> Floats:
    return training.X[:: -(-len(training.X) // SAMPLE)].astype(float)


def _fences(training: TrainingSet) -> Floats:
    """(2, features): a value may lie beyond a column's middle 98% by as much again as that spans."""
    ordered = np.sort(_sample(training), axis=0)
    last = (np.isfinite(ordered).sum(axis=0) - 1).clip(0)
    tail = np.ceil(TAIL * last).astype(np.intp)
    low, high = np.take_along_axis(ordered, np.array([tail, last - tail]), axis=0)
    return np.where(high > low, [2 * low - high, 2 * high - low], [[-np.inf], [np.inf]])


def _preparation(training: TrainingSet, fences: Floats) -> Pipeline:
    """Numbers are fenced in, filled and scaled, with a mark where they were missing. Text is one-hot encoded."""
    text = training.levels > 0
    values = (np.diff(np.sort(_sample(training), axis=0), axis=0) > 0).sum(axis=0) + 1
    graded = ~text & (values > 2) & (values <= FEW_VALUES) & (2 * values < len(training.y) ** 0.5)
    gaps = ~text & np.isnan(training.X).any(axis=0)
    numbers = make_pipeline(
        FunctionTransformer(np.clip, kw_args={"a_min": fences[0, ~text], "a_max": fences[1, ~text]}),
        SimpleImputer(strategy="median" if gaps.any() else "mean", keep_empty_features=True),
        StandardScaler(),
    )
    most = int(np.clip(MOST_TERMS // max(text.sum(), 1), FEW_VALUES, MOST_LEVELS))
    levels = OneHotEncoder(handle_unknown="infrequent_if_exist", max_categories=most)
    parts = [
        ("numbers", numbers, ~text),
        ("missing", MissingIndicator(features="all"), gaps),
        ("levels", levels, text | graded),
    ]
    columns = ColumnTransformer([(name, step, np.flatnonzero(own)) for name, step, own in parts if own.any()])
    columns.set_params(sparse_threshold=0.5)
    double = FunctionTransformer(np.asarray, kw_args={"dtype": "float64"})
    return make_pipeline(double, columns).set_output(transform="default")


def _tune(X: Any, training: TrainingSet, weights: Floats, folds: list[Fold], tick: Callable[[], None]) -> Solution:
    """Relax the penalty until that stops paying."""
    y, k = training.y, training.n_classes
    nothing = np.full((len(y), training.outputs), np.nan)
    best = Solution(USUAL_PENALTY, np.inf, nothing, None)
    if not folds:
        return best
    solvers = [_solver(X[rest], y[rest], weights[rest], k, TUNING_STEPS, tick) for rest, _ in folds]
    scored, parts = np.concatenate([rows for _, rows in folds]), [X[rows] for _, rows in folds]
    found: list[Any] = [None] * len(folds)
    stale = 0
    for penalty in FOR_MORE_CLASSES if k > 2 else FOR_TWO_CLASSES if k else ALPHAS:
        found = [solve(penalty, start) for solve, start in zip(solvers, found, strict=True)]
        scores = np.concatenate([part @ own[:-1] + own[-1] for part, own in zip(parts, found, strict=True)])
        output = _shares(scores) if k else scores
        each = -np.log(output[np.arange(len(scored)), y[scored].astype(int)] + 1e-6) if k else scores[:, 0] - y[scored]
        loss = float(np.average(each if k else each**2, weights=weights[scored]))
        stale = 0 if loss < 0.999 * best.loss else stale + 1
        if loss < best.loss:
            held_out = nothing.copy()
            held_out[scored] = output
            best = Solution(float(penalty), loss, held_out, found[0])
        # A few rows' loss can lie flat at first, so the usual penalty is always tried.
        if stale and penalty <= USUAL_PENALTY:
            break
    return best


def _shares(scores: Floats) -> Floats:
    if scores.shape[1] > 1:
        return special.softmax(scores, axis=1)
    return special.expit(np.hstack([-scores, scores]))


def _solver(
    X: Any, y: Floats, weights: Floats, n_classes: int, steps: int, tick: Callable[[], None]
) -> Callable[[float, Floats | None], Floats]:
    """From a penalty and a start to (terms + 1, scores) coefficients, with the intercept last.

    The objectives are scikit-learn's. Its own solvers cannot be cancelled, warn from whichever thread they are on,
    and forget a class that their rows lack.
    """
    if not n_classes and min(X.shape) <= EXACT_UP_TO:
        tick()
        return _exact_ridge(X, y, weights)
    width = n_classes if n_classes > 2 else 1
    middle, spread = (0.0, 1.0) if n_classes else (y.mean(), y.std() or 1.0)
    target = y[:, None] == np.arange(n_classes) if n_classes > 2 else ((y - middle) / spread)[:, None]
    share, transposed = (weights / weights.sum())[:, None], X.T
    squares = (X.power(2) if sparse.issparse(X) else X**2).T @ share
    work = (X.size + 40 * len(y)) * width
    options = {"maxiter": int(steps * np.clip(STEP_BUDGET / FINAL_STEPS / work, LEAST_EFFORT, 1)), "ftol": 1e-6}

    def solve(penalty: float, start: Floats | None) -> Floats:
        ridge = np.append(np.full(X.shape[1], penalty / weights.sum()), 0)[:, None]
        # Rare levels would otherwise take hundreds of steps to move.
        stride = (np.append(squares, 1)[:, None] * (0.1 if n_classes else 1) + ridge) ** -0.5

        def objective(flat: Floats) -> tuple[float, Floats]:
            tick()
            own = flat.reshape(-1, width) * stride
            loss, slope = _loss(X @ own[:-1] + own[-1], target, n_classes)
            slope *= share
            gradient = np.vstack([transposed @ slope, slope.sum(axis=0)]) + ridge * own
            return float(loss @ share[:, 0] + (ridge * own**2).sum() / 2), (gradient * stride).ravel()

        first = np.zeros((len(ridge), width)) if start is None or not n_classes else start / stride
        found = optimize.minimize(objective, first.ravel(), jac=True, method="L-BFGS-B", options=options)
        own = found.x.reshape(-1, width) * stride * spread
        own[-1] += middle
        return own

    return solve


def _loss(scores: Floats, target: Any, n_classes: int) -> tuple[Floats, Floats]:
    """Each row's loss, and its slope in the scores."""
    if not n_classes:
        return (scores - target)[:, 0] ** 2 / 2, scores - target
    if n_classes == 2:
        return (np.logaddexp(0, scores) - target * scores)[:, 0], special.expit(scores) - target
    scores -= scores.max(axis=1, keepdims=True)
    right = scores[target]
    total = np.exp(scores, out=scores).sum(axis=1, keepdims=True)
    return np.log(total[:, 0]) - right, scores / total - target


def _exact_ridge(X: Any, y: Floats, weights: Floats) -> Callable[[float, Floats | None], Floats]:
    """One decomposition serves every penalty. It is of the terms' products, or of the rows' if those are fewer."""
    root, total, middle = np.sqrt(weights), weights.sum(), np.average(y, weights=weights)
    X = X if (weights == 1).all() else sparse.diags(root) @ X
    mean, centred, wide = X.T @ root / total, root * (y - middle), X.shape[1] > len(y)
    products = X @ X.T if wide else X.T @ X
    products = products.toarray() if sparse.issparse(products) else products
    if wide:
        along = np.outer(X @ mean - root * (mean @ mean) / 2, root)
        products -= along + along.T
    else:
        products -= total * np.outer(mean, mean)
    values, vectors = np.linalg.eigh(products)
    turned = vectors.T @ (centred if wide else X.T @ centred)

    def solve(penalty: float, _: Floats | None) -> Floats:
        own = vectors @ (turned / (values.clip(0) + penalty))
        own = X.T @ (own - root * (root @ own) / total) if wide else own
        return np.append(own, middle - mean @ own)[:, None]

    return solve


def _estimator(coefficients: Floats, penalty: float, n_classes: int, settings: Settings) -> Any:
    slopes, intercept = np.ascontiguousarray(coefficients[:-1].T), coefficients[-1]
    if n_classes:
        model = LogisticRegression(C=1 / penalty, class_weight=settings.class_weight)
        model.coef_, model.intercept_, model.classes_ = slopes, intercept, np.arange(n_classes)
    else:
        model = Ridge(alpha=penalty)
        model.coef_, model.intercept_ = slopes[0], float(intercept[0])
    model.n_features_in_ = slopes.shape[1]
    return model
