import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from forestlab.forest import TrainingSet, predict
from forestlab.forest.batch import find_leaves
from forestlab.forest.pruning import candidate_alphas, held_out_losses, prune, pruning_path
from tests.forest.models import batches, fit, problem, trees

TREE = {"model": "tree", "engine": "sklearn", "trees": 1}


@pytest.mark.parametrize(("n_classes", "estimator"), [(3, DecisionTreeClassifier), (0, DecisionTreeRegressor)])
def test_every_subtree_is_the_one_scikit_learn_prunes_to(n_classes, estimator):
    training, X_test, y_test = problem(n_classes)
    (tree,) = batches(training, **TREE)
    alphas = candidate_alphas(tree)
    leaves, _ = pruning_path(tree, alphas)
    losses = held_out_losses(tree, alphas, X_test, y_test, np.ones(len(y_test)))
    assert leaves[-1] == 1
    for alpha, count, loss in zip(alphas, leaves, losses, strict=True):
        model = estimator(ccp_alpha=alpha, random_state=1).fit(training.X, training.y)
        expected = model.predict(X_test)
        output = predict([prune(tree, alpha)], X_test)
        assert count == model.get_n_leaves()
        assert np.allclose(output.argmax(axis=1) if n_classes else output[:, 0], expected)
        assert loss == pytest.approx(np.sum(expected != y_test if n_classes else (expected - y_test) ** 2))


@pytest.mark.parametrize("model", [{"model": "tree", "trees": 1}, {"model": "bagging", "trees": 5}])
def test_native_trees_are_pruned_as_scikit_learn_prunes_them(model):
    training, _, _ = problem(0)
    (batch,) = batches(training, ccp_alpha=0.05, **model)
    drawn = batch.in_bag > 0
    assert drawn.all() == (model["model"] == "tree")
    assert (batch.leaf == find_leaves(batch, training.X))[drawn].all()
    for tree in trees(training, ccp_alpha=0.05, **model):
        rows = tree.in_bag > 0
        oracle = DecisionTreeRegressor(ccp_alpha=0.05, random_state=1).fit(training.X, training.y, tree.in_bag)
        assert len(tree.nodes) == oracle.tree_.node_count < rows.sum()
        assert np.allclose(tree.value[tree.leaf[rows], 0], oracle.predict(training.X[rows]))


@pytest.mark.parametrize("engine", ["native", "sklearn"])
def test_cross_validation_prunes_a_noisy_step_to_a_few_leaves(engine):
    random = np.random.default_rng(0)
    X = random.normal(size=(900, 4))
    y = (X[:, 0] > 0) ^ (random.random(900) < 0.2)
    data = TrainingSet(X[:500], y[:500], 2), X[500:], y[500:]
    full, pruned = (fit(*data, ccp_alpha=alpha, **TREE | {"engine": engine}) for alpha in (0.0, "cv"))
    assert pruned.scalars["leaves"] <= 4 < 50 < full.scalars["leaves"]
    assert pruned.curves["test_error"][0] < full.curves["test_error"][0] - 0.05
    assert pruned.tree.nodes["feature"][0] == 0
    assert pruned.scalars["ccp_alpha"] in pruned.pruning["ccp_alpha"][1:]
