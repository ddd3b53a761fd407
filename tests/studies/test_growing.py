import numpy as np
import pytest
from sklearn.datasets import make_friedman1, make_moons
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

import forestlab as fl

X, Y = make_friedman1(120, random_state=0)


def test_the_sklearn_engine_gives_scikit_learns_trees():
    model = RandomForestRegressor(60, max_features=3, random_state=42).fit(X, Y)
    grown = fl.grow(X, Y, trees=60, engine="sklearn")
    assert grown.by_tree(X) == pytest.approx(np.array([tree.predict(X) for tree in model.estimators_]))

    points, codes = make_moons(100, noise=0.3, random_state=0)
    labels = np.array(["upper", "lower"])[codes]
    model = RandomForestClassifier(15, random_state=42).fit(points, labels)
    assert (
        fl.grow(points, labels, trees=15, engine="sklearn").predict(points + 0.1) == model.predict(points + 0.1)
    ).all()


@pytest.mark.parametrize("target", [Y, Y * 1e-4])
def test_any_setting_is_passed_on_in_the_targets_units(target):
    settings = {"ccp_alpha": 0.02 * target.var(), "max_samples": 0.5, "min_samples_leaf": 2}
    model = RandomForestRegressor(5, max_features=3, random_state=42, **settings).fit(X, target)
    assert fl.grow(X, target, trees=5, engine="sklearn", **settings).predict(X) == pytest.approx(model.predict(X))


def test_the_first_trees_are_the_smaller_forest():
    assert (fl.grow(X, Y, trees=70).predict(X, trees=9) == fl.grow(X, Y, trees=9).predict(X)).all()


@pytest.mark.parametrize("target", [Y + 1e9, Y * 1e-9])
def test_a_target_of_any_size_is_fitted(target):
    assert fl.grow(X, target, "tree").predict(X) == pytest.approx(target, rel=0, abs=1e-4 * target.std())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fl.grow(X, Y[1:]), "one value for each"),
        (lambda: fl.grow(X[:, 0], Y), "rows by features"),
        (lambda: fl.grow([["a"]], [1]), "must hold numbers"),
        (lambda: fl.grow(X, Y * np.nan), "missing or infinite"),
        (lambda: fl.grow(X, Y, m=11), "from 1 to the 10"),
        (lambda: fl.grow(X, Y, repeats=2), "no setting 'repeats'"),
        (lambda: fl.grow(X, Y, max_depth=[2, 3]), "one value of max_depth"),
        (lambda: fl.grow(X, Y, criterion="entropy"), "does not suit y"),
        (lambda: fl.grow(X, Y, class_weight="balanced"), "does not suit y"),
        (lambda: fl.grow(X, Y, "boosting"), "models"),
        (lambda: fl.grow(X, Y, trees=2).predict(X[:, :3]), "grown on 10 features"),
        (lambda: fl.grow(X, Y, trees=2).predict(X, trees=3), "the 2 that were grown"),
        (lambda: fl.grow(X, Y, trees=2).regions(X), "two features"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(fl.ForestlabError, match=message):
        call()
