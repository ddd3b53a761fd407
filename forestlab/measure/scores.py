"""Scores of one set of predictions.

They equal scikit-learn's. Its functions spend milliseconds on checking their input, which adds up to more than
growing a small forest takes.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from forestlab.weights import Weights, at, mean, variance


def confusion(y: ArrayLike, predicted: ArrayLike, n_classes: int, weights: Weights = None) -> NDArray[Any]:
    """Counts with a row for each true class and a column for each predicted one."""
    cells = np.asarray(y, np.int64) * n_classes + np.asarray(predicted, np.int64)
    return np.bincount(cells, weights, minlength=n_classes**2).reshape(n_classes, n_classes)


def score(
    y: ArrayLike, output: NDArray[np.float64], *, positive: int | None, weights: Weights = None
) -> dict[str, float]:
    """Score (rows, classes) probabilities or (rows, 1) values. Rows of NaN are skipped, undefined scores left out.

    Precision, recall, F1 and AUC are those of class `positive`, or else their plain means over the classes.
    Values are in the target's units, but may lack its offset.
    """
    known = ~np.isnan(output[:, 0])
    truth, output, weights = np.asarray(y)[known], output[known], at(weights, known)
    if not len(truth):
        return {}
    if output.shape[1] == 1:
        return _score_numbers(truth, output[:, 0], weights)
    return _score_classes(truth.astype(np.int64), output, positive, weights)


def _score_numbers(y: NDArray[np.float64], predicted: NDArray[np.float64], weights: Weights) -> dict[str, float]:
    mse = mean((predicted - y) ** 2, weights)
    scores = {"error": mse, "mse": mse, "rmse": mse**0.5, "mae": mean(np.abs(predicted - y), weights)}
    spread = variance(y, weights) if weights is None or np.ptp(y) else 0
    return scores | {"r2": 1 - mse / spread} if spread > 0 else scores


def _score_classes(
    y: NDArray[np.int64], shares: NDArray[np.float64], positive: int | None, weights: Weights
) -> dict[str, float]:
    n_classes = shares.shape[1]
    counts = confusion(y, shares.argmax(axis=1), n_classes, weights)
    right, actual, predicted = counts.diagonal(), counts.sum(axis=1), counts.sum(axis=0)
    brier = mean((shares**2).sum(axis=1) - 2 * shares[np.arange(len(y)), y] + 1, weights)
    scores = {
        "error": (actual - right).sum() / actual.sum(),
        "accuracy": right.sum() / actual.sum(),
        "brier": brier / 2 if n_classes == 2 else brier,
    }
    classes = np.flatnonzero(actual + predicted) if positive is None else np.array([positive])
    ratios = {"precision": (right, predicted), "recall": (right, actual), "f1": (2 * right, actual + predicted)}
    for name, (part, whole) in ratios.items():
        if whole[classes].any():
            scores[name] = np.mean(part[classes] / np.where(whole[classes], whole[classes], 1))
    areas = [_auc(y == k, shares[:, k], weights) for k in classes if actual[k] and np.count_nonzero(actual) > 1]
    if areas:
        scores["auc"] = np.mean(areas)
    return {name: float(value) for name, value in scores.items()}


def _auc(is_positive: NDArray[np.bool_], shares: NDArray[np.float64], weights: Weights) -> float:
    """The chance that a positive row outranks a negative one, with ties counting half."""
    if weights is not None:
        place = np.unique(shares, return_inverse=True)[1]
        above, below = (np.bincount(place, weights * side) for side in (is_positive, ~is_positive))
        return mean(below.cumsum() - below / 2, above.astype(float)) / float(below.sum())
    positives, negatives = np.sort(shares[is_positive]), np.sort(shares[~is_positive])
    beaten = np.searchsorted(negatives, positives, "left") + np.searchsorted(negatives, positives, "right")
    return float(beaten.mean() / (2 * len(negatives)))
