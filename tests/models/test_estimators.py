import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_wine, make_friedman1
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.metrics import balanced_accuracy_score, r2_score
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, check_estimator

import forestlab as fl
from forestlab.models.regrowing import GrowthCheck
from tests.models.samples import SMALL, new_rows, training

X, Y = make_friedman1(150, random_state=0)


def output(model, rows):
    return model.predict_proba(rows) if hasattr(model, "classes_") else model.predict(rows)


def predicted(run, store, model, rows):
    columns = [f"p_{label}" for label in model.classes_] if hasattr(model, "classes_") else "prediction"
    return fl.predict(run, rows, store=store, jobs=1)[columns].to_numpy()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["ForestClassifier", "ForestRegressor"])
def test_scikit_learns_own_checks_pass(name):
    # Repeating a row changes the bags, so scikit-learn's own forests declare these too.
    random = {f"check_sample_weight_equivalence_on_{kind}_data": "bags are random" for kind in ("dense", "sparse")}
    check_estimator(getattr(fl, name)(10), on_skip=None, expected_failed_checks=random)
    check_dataframe_column_names_consistency(name, getattr(fl, name)(10))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("target", "options", "parameters"),
    [
        ("amount", {"min_samples_leaf": 3}, {"min_samples_leaf": 3}),
        ("tiny", {"replace": False, "max_samples": 0.5}, {"bootstrap": False, "max_samples": 80}),
        ("kind", {"class_weight": "balanced", "ccp_alpha": 0.01}, {"class_weight": "balanced", "ccp_alpha": 0.01}),
        ("code", {"group": "site", "criterion": "entropy"}, {"criterion": "log_loss"}),
    ],
)
def test_it_is_the_sweeps_forest(store, target, options, parameters):
    table = training(target).drop(columns="customer_id")
    if target == "kind":  # scikit-learn sorts these otherwise than a sweep does
        table["kind"] = table["kind"].replace({"low": "a10", "=mid": "a9", "high": "B"})
    groups = [f"s{row % 23}" for row in range(len(table))] if "group" in options else None
    whole = table.assign(site=groups) if groups else table
    options = SMALL | options | {"models": "forest", "m": 3, "seed": 7, "test_size": 0, "independent": not groups}
    result = fl.sweep(whole, target, store=store, **options)
    kind = fl.ForestClassifier if target in ("kind", "code") else fl.ForestRegressor
    model = kind(12, max_features=3, random_state=7, oob_score=True, **parameters)
    model.fit(table.drop(columns=target), table[target], groups=groups)

    rows = new_rows()[model.feature_names_in_]
    np.testing.assert_array_equal(output(model, rows), predicted(result.runs[0], store, model, rows))
    stored = result.runs[0].table("importances").set_index(["method", "feature"])["value"]
    for method, own in {"mdi": model.feature_importances_, "oob_permutation": model.oob_importances_}.items():
        np.testing.assert_allclose(own, stored[method][model.feature_names_in_])
    if kind is fl.ForestClassifier:
        assert model.oob_score_ == pytest.approx(1 - result.runs[0].metrics["oob_error"], abs=0.03)  # but for ties


@pytest.mark.slow
@pytest.mark.parametrize(
    ("target", "options"),
    [("kind", {}), ("amount", {"features": "size,colour"}), ("code", {"models": "tree", "m": None, "ccp_alpha": "cv"})],
)
def test_a_stored_run_comes_back_as_an_estimator(swept, store, target, options):
    run = swept(target, **options).runs[0]
    model = pickle.loads(pickle.dumps(fl.estimator(run, store=store)))
    rows = new_rows()[model.feature_names_in_]
    np.testing.assert_array_equal(output(model, rows), predicted(run, store, model, rows))
    assert model.apply(rows).shape == (len(rows), model.n_estimators)
    assert model.ccp_alpha == run.metrics.get("ccp_alpha", 0)
    assert model.feature_importances_.sum() == pytest.approx(1)


@pytest.mark.slow
def test_a_stored_run_along_time_takes_its_dates_and_is_checked(store, monkeypatch):
    table = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=150), "x": X[:, 0], "y": Y})
    result = fl.sweep(table, "y", time="day", models="forest,linear", m=2, store=store, **SMALL)
    forest, linear = result.runs
    model = fl.estimator(forest, store=store)
    assert list(model.feature_names_in_) == ["day", "x"]
    assert model.encode(table[["day", "x"]]).shape[1] > len(model.feature_importances_) == 2
    np.testing.assert_array_equal(model.predict(table[["day", "x"]]), fl.predict(forest, table, store=store).prediction)
    with pytest.raises(fl.ForestlabError, match="no tree or forest"):
        fl.estimator(linear, store=store)
    monkeypatch.setattr(GrowthCheck, "_prediction_fault", lambda *_: "they differ")
    with pytest.raises(fl.ForestlabError, match="did not grow back"):
        fl.estimator(forest, store=store)


def test_threads_change_nothing_and_the_trees_add_up():
    one, three = (fl.ForestRegressor(120, oob_score=True, random_state=1, n_jobs=n).fit(X, Y) for n in (1, 3))
    for name in ("oob_prediction_", "oob_importances_", "oob_importances_se_", "feature_importances_"):
        np.testing.assert_array_equal(getattr(one, name), getattr(three, name))
    np.testing.assert_array_equal(one.predict(X), three.predict(X))
    by_tree, out = one.predict_by_tree(X), np.concatenate([batch.in_bag for batch in one.batches_]) == 0
    np.testing.assert_allclose(one.predict(X), by_tree.mean(axis=0))
    np.testing.assert_allclose(one.oob_prediction_, by_tree.mean(axis=0, where=out))
    assert one.oob_score_ == pytest.approx(r2_score(Y, one.oob_prediction_))
    assert pd.Series(by_tree[77]).groupby(one.apply(X)[:, 77]).nunique().eq(1).all()
    assert not hasattr(one.set_params(oob_score=False).fit(X, Y), "oob_score_")


def test_a_score_of_ones_own_is_given_the_labels():
    rows, codes = load_wine(return_X_y=True)
    labels = np.array(["b", "C", "a"])[codes]
    model = fl.ForestClassifier(40, oob_score=balanced_accuracy_score, random_state=0).fit(rows, labels)
    assert list(model.classes_) == list(RandomForestClassifier(1).fit(rows, labels).classes_)
    guesses = model.classes_[model.oob_decision_function_.argmax(axis=1)]
    assert model.oob_score_ == balanced_accuracy_score(labels, guesses) > 0.9


@pytest.mark.parametrize(("ordered", "one_split_does"), [(False, True), (True, False)])
def test_levels_are_split_on_sets_unless_they_have_an_order(ordered, one_split_does):
    codes = np.arange(200) % 4
    table = pd.DataFrame({"level": pd.Categorical(codes, [0, 1, 2, 3], ordered)})
    stump = fl.ForestClassifier(1, max_depth=1, bootstrap=False, random_state=0).fit(table, codes % 2)
    assert (stump.score(table, codes % 2) == 1) == one_split_does
    unseen, missing = stump.predict_proba(pd.DataFrame({"level": [9, None]}))
    assert list(unseen) == list(missing)


def test_every_column_is_used_whatever_it_is_called_or_holds():
    flag = X[:, 0] > 0.5
    table = pd.DataFrame({"Unnamed: 0": range(150), " id ": [f"r{i}" for i in range(150)], "same": "a", "empty": None})
    model = fl.ForestClassifier(5, max_features=None, random_state=0).fit(table.assign(flag=flag), flag)
    assert model.feature_importances_.shape == (5,)
    expected = model.predict_proba(table.assign(flag=flag))
    for spelled in (flag.astype(float), flag.astype(object), pd.array(flag)):
        np.testing.assert_array_equal(model.predict_proba(table.assign(empty="new", flag=spelled)), expected)


def test_values_that_float32_would_merge_stay_apart():
    seconds = 1.7e9 + np.arange(100.0)[:, None]
    target = 1e12 + np.arange(100) % 2
    np.testing.assert_array_equal(fl.ForestRegressor(1, bootstrap=False).fit(seconds, target).predict(seconds), target)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("step", [SimpleImputer(strategy="most_frequent"), OneHotEncoder()])
def test_it_takes_what_other_steps_give(step):
    table = pd.DataFrame({"word": np.array(list("abcdefgh"))[np.arange(150) % 8], "x": X[:, 0]})
    prepare = make_column_transformer((step, ["word"]), remainder="passthrough")
    pipeline = make_pipeline(prepare, fl.ForestClassifier(20, random_state=0))
    assert pipeline.fit(table, table["word"] > "c").score(table, table["word"] > "c") == 1


def test_a_dict_of_weights_sets_each_class_s_share_of_the_draws():
    labels = np.array(["B", "a", "c"])[np.arange(150) % 3]
    in_bag = fl.ForestClassifier(50, class_weight={"B": 3, "c": 0}, random_state=0).fit(X, labels).batches_[0].in_bag
    assert pd.Series(in_bag.mean(axis=0)).groupby(labels).sum().tolist() == pytest.approx([112.5, 37.5, 0], rel=0.06)


def test_groups_are_routed_to_the_bags():
    groups = np.arange(150) % 15
    search = GridSearchCV(
        make_pipeline(fl.ForestRegressor(4)), {"forestregressor__max_depth": [2, 3]}, cv=GroupKFold(2)
    )
    with config_context(enable_metadata_routing=True):
        model = search.fit(X, Y, groups=groups).best_estimator_[-1]
    in_bag = model.batches_[0].in_bag
    assert (in_bag == in_bag[:, groups]).all() and not in_bag.all()
    assert not hasattr(clone(model), "batches_")


@pytest.mark.parametrize(
    ("parameters", "given", "message"),
    [
        ({}, {"groups": [1, 2]}, "one label for each"),
        ({}, {"groups": [None, *range(149)]}, "missing labels"),
        ({"max_samples": 4}, {"groups": np.arange(150) % 3}, "only 3 groups"),
        ({"oob_score": True, "bootstrap": False}, {}, "out of the bag"),
        ({"class_weight": {True: 2}, "bootstrap": False}, {}, "needs bootstrap=True"),
        ({"class_weight": {True: -2}}, {}, "from 0"),
        ({"max_features": "half"}, {}, "max_features"),
        ({}, {"y": ["a", None] * 75}, "missing label"),
        ({}, {"X": pd.DataFrame({"a": np.inf, "b": ["u", "v"] * 75})}, "infinity"),
        ({}, {"X": pd.DataFrame({"a": [[1]] * 150})}, "holds lists"),
        ({}, {"X": pd.DataFrame({"a": ["03/04/2025", "05/06/2025"] * 75})}, "month first. Convert"),
    ],
)
def test_refusals(parameters, given, message):
    with pytest.raises(ValueError, match=message):
        fl.ForestClassifier(2, **parameters).fit(**{"X": X, "y": Y > 14} | given)


@pytest.mark.slow
def test_they_load_no_store():
    code = "import sys, forestlab; assert 'numpy' not in sys.modules; forestlab.ForestRegressor; "
    subprocess.run([sys.executable, "-c", code + "assert 'mlflow' not in sys.modules"], check=True)
