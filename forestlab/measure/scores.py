"""Scores of one set of predictions.

They equal scikit-learn's. Its functions spend milliseconds on checking their input, which adds up to more than
growing a small forest takes.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray


def confusion(y: ArrayLike, predicted: ArrayLike, n_classes: int) -> NDArray[np.int64]:
    """Counts with a row for each true class and a column for each predicted one."""
    cells = np.asarray(y, np.int64) * n_classes + np.asarray(predicted, np.int64)
    return np.bincount(cells, minlength=n_classes**2).reshape(n_classes, n_classes)


def score(y: ArrayLike, output: NDArray[np.float64], *, positive: int | None) -> dict[str, float]:
    """Score (rows, classes) probabilities or (rows, 1) values. Rows of NaN are skipped, undefined scores left out.

    Precision, recall, F1 and AUC are those of class `positive`, or else their plain means over the classes.
    Values are in the target's units, but may lack its offset.
    """
    known = ~np.isnan(output[:, 0])
    truth, output = np.asarray(y)[known], output[known]
    if not len(truth):
        return {}
    if output.shape[1] == 1:
        return _score_numbers(truth, output[:, 0])
    return _score_classes(truth.astype(np.int64), output, positive)


def _score_numbers(y: NDArray[np.float64], predicted: NDArray[np.float64]) -> dict[str, float]:
    mse = float(np.mean((predicted - y) ** 2))
    scores = {"error": mse, "mse": mse, "rmse": mse**0.5, "mae": float(np.mean(np.abs(predicted - y)))}
    variance = float(np.var(y))
    return scores | {"r2": 1 - mse / variance} if variance > 0 else scores


def _score_classes(y: NDArray[np.int64], shares: NDArray[np.float64], positive: int | None) -> dict[str, float]:
    n_classes = shares.shape[1]
    counts = confusion(y, shares.argmax(axis=1), n_classes)
    right, actual, predicted = counts.diagonal(), counts.sum(axis=1), counts.sum(axis=0)
    brier = np.mean((shares**2).sum(axis=1) - 2 * shares[np.arange(len(y)), y] + 1)
    scores = {
        "error": (len(y) - right.sum()) / len(y),
        "accuracy": right.sum() / len(y),
        "brier": brier / 2 if n_classes == 2 else brier,
    }
    classes = np.flatnonzero(actual + predicted) if positive is None else np.array([positive])
    ratios = {"precision": (right, predicted), "recall": (right, actual), "f1": (2 * right, actual + predicted)}
    for name, (part, whole) in ratios.items():
        if whole[classes].any():
            scores[name] = np.mean(part[classes] / np.maximum(whole[classes], 1))
    areas = [_auc(y == k, shares[:, k]) for k in classes if 0 < actual[k] < len(y)]
    if areas:
        scores["auc"] = np.mean(areas)
    return {name: float(value) for name, value in scores.items()}


def _auc(is_positive: NDArray[np.bool_], shares: NDArray[np.float64]) -> float:
    """The chance that a positive row outranks a negative one, with ties counting half."""
    positives, negatives = np.sort(shares[is_positive]), np.sort(shares[~is_positive])
    beaten = np.searchsorted(negatives, positives, "left") + np.searchsorted(negatives, positives, "right")
    return float(beaten.mean() / (2 * len(negatives)))
