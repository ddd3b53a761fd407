import numpy as np
import pytest
from sklearn import metrics

from forestlab.measure.scores import confusion, score


@pytest.mark.parametrize(("n_classes", "positive"), [(2, 0), (2, 1), (4, None), (4, 2)])
def test_class_scores_equal_scikit_learns(n_classes, positive):
    random = np.random.default_rng(n_classes)
    y, shares = random.integers(0, n_classes, 300), random.multinomial(8, np.full(n_classes, 1 / n_classes), 300) / 8
    predicted = shares.argmax(axis=1)
    labels = range(n_classes) if positive is None else [positive]
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(y, predicted, labels=labels, average="macro")
    assert score(y, shares, positive=positive) == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(y, predicted),
            "error": metrics.zero_one_loss(y, predicted),
            "precision": precision,
            "recall": recall,
            "f1": f1,
            "auc": np.mean([metrics.roc_auc_score(y == k, shares[:, k]) for k in labels]),
            "brier": metrics.brier_score_loss(y, shares),
        }
    )
    assert np.array_equal(confusion(y, predicted, n_classes), metrics.confusion_matrix(y, predicted))


def test_regression_scores_equal_scikit_learns_and_skip_rows_with_no_vote():
    y, predicted = np.random.default_rng(0).normal(size=(2, 50))
    scores = score(np.append(y, 1e6), np.append(predicted, np.nan)[:, None], positive=None)
    assert scores["error"] == scores["mse"] == pytest.approx(metrics.mean_squared_error(y, predicted))
    assert scores["rmse"] == pytest.approx(metrics.root_mean_squared_error(y, predicted))
    assert scores["mae"] == pytest.approx(metrics.mean_absolute_error(y, predicted))
    assert scores["r2"] == pytest.approx(metrics.r2_score(y, predicted))


def test_undefined_scores_are_left_out():
    assert set(score([0, 0], np.array([[1.0, 0], [0.6, 0.4]]), positive=1)) == {"accuracy", "error", "brier"}
    assert score([], np.empty((0, 2)), positive=1) == {}
