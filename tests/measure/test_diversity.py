import numpy as np
import pytest

from forestlab.forest import TrainingSet
from forestlab.forest.batch import find_leaves
from forestlab.measure.diversity import similarity
from forestlab.measure.permutation import node_labels
from tests.forest.models import batches, fit, problem


def tree_predictions(training, X, **options):
    return np.concatenate(
        [node_labels(b)[b.starts[:-1, None] + find_leaves(b, X)] for b in batches(training, **options)]
    )


def mean_pairwise(matrix):
    return matrix[np.triu_indices(len(matrix), 1)].mean()


def large_test_set(n_classes):
    everything, _, _ = problem(n_classes, rows=9000)
    return TrainingSet(everything.X[:2500], everything.y[:2500], n_classes), everything.X[2500:], everything.y[2500:]


@pytest.mark.parametrize("n_classes", [0, 2, 4])
def test_similarity_is_the_mean_over_pairs_of_trees(n_classes):
    training, X_test, y_test = problem(n_classes)
    votes = tree_predictions(training, X_test, m=2)
    pairs = (votes[:, None] == votes).mean(axis=2) if n_classes > 2 else np.corrcoef(votes)
    assert fit(training, X_test, y_test, m=2).scalars["similarity"] == pytest.approx(mean_pairwise(pairs), rel=1e-5)


def test_constant_trees_are_skipped():
    assert similarity(np.array([[0, 1, 1], [1, 1, 1], [0, 1, 1]], np.float32), 2) == {"similarity": pytest.approx(1)}


def test_breimans_figures_are_near_those_measured_directly():
    training, X_test, y_test = large_test_set(2)
    measured = fit(training, X_test, y_test, m=2, trees=300)
    raw_margins = np.where(tree_predictions(training, X_test, m=2, trees=300) == y_test, 1, -1)
    assert measured.scalars["correlation"] == pytest.approx(mean_pairwise(np.corrcoef(raw_margins)), abs=0.03)
    assert measured.scalars["strength"] == pytest.approx(raw_margins.mean(), abs=0.03)
    assert measured.curves["test_error"][-1] < measured.scalars["bound"]


def test_in_regression_the_correlation_is_that_of_the_residuals():
    training, X_test, y_test = large_test_set(0)
    residuals = tree_predictions(training, X_test, m=2, trees=150) - y_test
    measured = fit(training, X_test, y_test, m=2, trees=150).scalars
    assert measured["correlation"] == pytest.approx(mean_pairwise(np.corrcoef(residuals)), abs=0.03)


@pytest.mark.parametrize("n_classes", [0, 2, 4])
def test_a_larger_m_gives_stronger_and_more_alike_trees(n_classes):
    small, large = (fit(*problem(n_classes, rows=500), m=m, trees=100).scalars for m in (1, 6))
    assert all(small[name] < large[name] for name in ("strength", "correlation", "similarity"))
