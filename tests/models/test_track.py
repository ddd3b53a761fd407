import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from sklearn import ensemble as sk
from sklearn.base import clone, is_classifier
from sklearn.datasets import load_breast_cancer, make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, ExtraTreeRegressor

import forestlab as fl
from benchmarks.harness import compare_runs
from forestlab.conclusions.paired import comparable_groups
from forestlab.dashboard.app import create_app
from forestlab.dashboard.jobs import JobQueue
from forestlab.dashboard.security import LOCAL
from forestlab.store import SweepWriter
from tests.dashboard.driving import draw
from tests.models.samples import SMALL, probabilities

B = 40
LABELS = np.array(["pear", "Apple", "fig"])
pytestmark = pytest.mark.slow


def rows_for(model):
    """With missing cells, and a column and a target that a sweep would shift."""
    X, y = make_classification(150, 6, n_informative=4, n_classes=3, random_state=0)
    y = LABELS[y] if is_classifier(model) else 1e6 + X[:, 0] + y
    X[:, 1] += 1e7
    X[::9, 2] = np.nan
    X, X_test, y, y_test = train_test_split(X, y, random_state=0)
    return X, y, X_test, y_test


def output(model, X):
    return model.predict_proba(X) if is_classifier(model) else model.predict(X)[:, None]


def stored(result, part):
    frame = result.table("predictions").query("part == @part")
    return probabilities(frame) if result.sweep.task == "classification" else frame[["prediction"]].to_numpy()


def named(frame):
    return pd.DataFrame(frame).add_prefix("x")


@pytest.mark.parametrize(
    "model",
    [
        sk.RandomForestClassifier(B),
        sk.RandomForestClassifier(B, class_weight="balanced_subsample", min_samples_leaf=0.05, max_samples=50),
        sk.RandomForestClassifier(B, class_weight={"pear": 1.5, "Apple": 1, "fig": 1}, criterion="log_loss"),
        sk.RandomForestRegressor(B, criterion="absolute_error", max_depth=3),
        sk.RandomForestRegressor(B, monotonic_cst=np.array([1, 0, 0, 0, 0, 0]), max_leaf_nodes=9),
        sk.ExtraTreesClassifier(B, bootstrap=True, ccp_alpha=0.01),
        sk.ExtraTreesRegressor(B, bootstrap=True, max_features=0.5),
        sk.BaggingClassifier(n_estimators=B),
        sk.BaggingClassifier(DecisionTreeClassifier(class_weight={0: 3, 1: 1, 2: 1}, max_depth=3), B, max_features=3),
        sk.BaggingRegressor(ExtraTreeRegressor(), B, bootstrap_features=True),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_tracked_model_has_scikit_learns_own_figures_and_grows_back(store, model):
    X, y, X_test, y_test = rows_for(model)
    model.set_params(oob_score=True, random_state=np.random.RandomState(0)).fit(X, y)
    before = pickle.dumps(model)
    result = fl.track(model, X, y, X_test, y_test, store=store)
    assert pickle.dumps(model) == before
    oob = model.oob_decision_function_ if is_classifier(model) else model.oob_prediction_[:, None]
    np.testing.assert_allclose(stored(result, "oob"), oob, rtol=1e-13)
    np.testing.assert_allclose(stored(result, "test"), output(model, X_test), rtol=1e-13)
    assert result.table("curves")["trees"].tolist() == list(range(1, B + 1))
    assert not result.sweep.profile.notices

    expected = np.zeros(6)
    for t, tree in enumerate(model.estimators_):
        own = model.estimators_features_[t] if hasattr(model, "estimators_features_") else np.arange(6)
        np.add.at(expected, own, tree.feature_importances_ / B)
    np.testing.assert_allclose(result.table("importances").query("method == 'mdi'")["value"], expected, atol=1e-3)

    again = fl.predict(result, named(X_test))
    found = probabilities(again) if is_classifier(model) else again[["prediction"]]
    np.testing.assert_allclose(found, output(model, X_test), rtol=1e-13)


def test_export_and_rerun_need_no_random_state(store):
    model = sk.ExtraTreesClassifier(60, bootstrap=True)
    X, y, X_test, y_test = rows_for(model)
    X, X_test = (named(part).assign(x3=lambda frame: frame["x3"] > 0) for part in (X, X_test))
    model.fit(X, y, sample_weight=np.linspace(1, 2, len(y)))
    result = fl.track(model, X, pd.Series(y, name="fruit"), X_test.iloc[:, ::-1], y_test, name="mine", store=store)
    assert (result.runs[0].name, result.sweep.target) == ("mine", "fruit")
    assert list(fl.export(result).pipeline.predict(X_test)) == list(model.predict(X_test))
    assert list(fl.predict(result, X_test)["prediction"]) == list(model.predict(X_test))
    assert fl.rerun(result.runs[0], store=store).identical is True
    measured = fl.rerun(result, test_permutation=True)
    assert "test_permutation" in set(measured.table("importances")["method"])
    np.testing.assert_array_equal(stored(measured, "test"), stored(result, "test"))


def test_a_rerun_with_options_is_our_own_sweep_on_the_same_rows(store):
    model = sk.ExtraTreesClassifier(10, random_state=0)
    X, y, X_test, y_test = rows_for(model)
    result = fl.track(model.fit(X, y), X, y, X_test, y_test, store=store)
    ours = fl.rerun(result, m="1,4")
    assert [run.name for run in ours.runs] == ["forest m=1", "forest m=4"]
    assert ours.sweep.details.estimator is None and not ours.sweep.profile.notices
    assert all(pair.difference for pair in fl.compare(result, ours).conclusions.verdict.pairs)
    assert len(fl.rerun(result, top_features=2).sweep.details.features) == 2


def test_a_model_that_cannot_be_fitted_again_is_measured_and_says_so(store):
    model = sk.RandomForestClassifier(B, random_state=0)
    X, y, *_ = rows_for(model)
    result = fl.track(model.fit(X, y).set_params(max_depth=1), X, y, store=store)
    assert "oob_error" in result.runs[0].metrics
    assert [notice.kind for notice in result.sweep.profile.notices] == ["no_regrowth"]
    for use in (fl.export, fl.rerun, lambda result: fl.predict(result, named(X))):
        with pytest.raises(fl.ForestlabError, match="tracks your own RandomForestClassifier"):
            use(result)


def rare_class():
    X = np.random.default_rng(0).normal(size=(200, 3))
    return X, (X[:, 0] > np.sort(X[:, 0])[-4]).astype(int)


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (sk.RandomForestClassifier(B, class_weight="balanced"), "no row of class '1' was ever out of bag"),
        (sk.ExtraTreesClassifier(B), "without a bootstrap"),
        (sk.BaggingClassifier(n_estimators=5, bootstrap=False), "without a bootstrap"),
    ],
)
def test_misleading_oob_figures_are_withheld_with_the_reason(store, model, reason):
    X, y = rare_class()
    result = fl.track(model.set_params(random_state=0).fit(X, y), X, y, X[::2] + 0.1, y[::2], store=store)
    shown = fl.show(result.sweep_id, store=store.location)
    (run,) = shown.runs
    assert reason in " ".join(str(shown).split())
    assert not [name for name in run.metrics if "oob" in name or name in ("strength", "correlation", "tree_error")]
    assert run.table("curves").filter(like="oob").isna().all(axis=None)
    assert run.table("curves")["test_error"].notna().all()
    assert set(run.table("importances")["method"]) == {"mdi", "minimal_depth"}
    assert set(run.table("predictions")["part"]) == {"test"}
    assert fl.export(result).checked_part == "test"


def test_sampling_without_replacement_keeps_its_oob_figures(store):
    X, y = rare_class()
    model = sk.BaggingClassifier(n_estimators=B, bootstrap=False, max_samples=0.5, random_state=0).fit(X, y)
    assert fl.track(model, X, y, store=store).runs[0].metrics["oob_coverage"] == 1


def test_a_class_that_is_seldom_out_of_bag_gets_a_notice(store):
    X, y = rare_class()
    weights = np.ones(200)
    weights[np.flatnonzero(y)[:2]] = 30
    model = sk.RandomForestClassifier(B, random_state=0).fit(X, y, sample_weight=weights)
    (notice,) = fl.track(model, X, y, store=store).sweep.profile.notices
    assert "Only 1 of the 3 training rows of class '1'" in notice.message


def test_weightless_rows_sparse_rows_and_a_class_that_only_the_test_rows_have(store):
    X, y = rare_class()
    X = csr_array(X.clip(min=0))
    model = sk.ExtraTreesClassifier(5, random_state=0).fit(X, y, sample_weight=np.arange(200) % 7)
    result = fl.track(model, X, y, X[:3], [0, 0, 5], store=store)
    assert result.sweep.profile.classes == ("0", "1", "5")
    np.testing.assert_array_equal(stored(result, "test"), np.column_stack([model.predict_proba(X[:3]), np.zeros(3)]))


@pytest.mark.parametrize(
    "model",
    [
        sk.RandomForestClassifier(5),
        sk.RandomForestClassifier(5, max_depth=1),
        sk.RandomForestClassifier(5, class_weight="balanced_subsample"),
        sk.RandomForestRegressor(5, criterion="absolute_error"),
        sk.BaggingRegressor(n_estimators=5, max_features=2),
    ],
    ids=lambda model: type(model).__name__,
)
def test_other_rows_than_the_training_rows_are_refused_before_anything_is_stored(model, tmp_path):
    X, y, X_test, y_test = rows_for(model)
    model.set_params(random_state=0).fit(X, y)
    wrong = [
        (X[::-1], y[::-1], "rows of X"),
        (X * 2, y, "rows of X"),
        (X, np.roll(y, 1), "targets in y"),
        (X_test, y_test, "fitted on 112 rows, and X has 38"),
    ]
    for rows, targets, message in wrong:
        with pytest.raises(fl.ForestlabError, match=message):
            fl.track(model, rows, targets, store=tmp_path / "store")
    assert not (tmp_path / "store").exists()


def test_what_cannot_be_tracked_is_refused_with_the_fix(tmp_path):
    X, y = rare_class()
    forest = sk.RandomForestClassifier(2, random_state=0).fit(X, y)
    warm = sk.BaggingClassifier(n_estimators=2, warm_start=True).fit(X, y).set_params(n_estimators=3).fit(X, y)
    refusals = [
        ((clone(forest), X, y), "not fitted"),
        ((make_pipeline(StandardScaler(), forest), X, y), r"pipeline\[-1\]"),
        ((sk.GradientBoostingClassifier(), X, y), "got GradientBoostingClassifier"),
        ((sk.BaggingClassifier(LogisticRegression(), 1, random_state=0).fit(X, y), X, y), "bags LogisticRegression"),
        ((sk.RandomForestRegressor(2).fit(X, X), X, X), "predicts 3 targets"),
        ((warm, X, y), "warm start"),
        ((forest, X[:, :2], y), "takes 3 features"),
        ((forest, np.full(X.shape, "a"), y), "must hold the numbers"),
        ((forest, X, y[1:]), "one value for each"),
        ((forest, X, y + 1), "has the labels"),
        ((forest, X, y, X), "together"),
        ((forest, X, y, X, y.astype(str)), "y_test has the labels"),
        ((forest, X, y, X * np.inf, y), "infinite"),
    ]
    for arguments, message in refusals:
        with pytest.raises(fl.ForestlabError, match=message):
            fl.track(*arguments, store=tmp_path)


@pytest.fixture(scope="module")
def cancer(store):
    return fl.sweep("breast_cancer", store=store, models="forest", m=5, engine="sklearn", **SMALL)


@pytest.mark.parametrize("form", ["arrays", "scaled", "frames", "sorted frames"])
def test_it_pairs_with_a_sweep_on_the_same_split(store, cancer, form):
    X, y = load_breast_cancer(return_X_y=True, as_frame="frames" in form)
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.2, random_state=42, stratify=y)
    if form == "scaled":
        X, X_test = X * 4, X_test * 4
    if form == "sorted frames":
        X, y, X_test, y_test = (part.sort_index() for part in (X, y, X_test, y_test))
    model = sk.RandomForestClassifier(SMALL["trees"], max_features=5, random_state=42).fit(X, y)
    result = fl.track(model, X, y, X_test, y_test, store=store)
    runs = [*result.runs, *cancer.runs]
    assert result.sweep.details.features == cancer.sweep.details.features
    assert len(comparable_groups(runs)) == 1
    if form != "scaled":
        assert fl.compare(result, cancer).conclusions.contrast.entries[1].side.label == "your own model"
    (pair,) = compare_runs(runs).pairs
    assert pair.part == "test" and pair.difference is not None
    if form != "sorted frames":  # the very same forest, so it must agree row by row
        ours, theirs = (run.table("predictions").set_index("row").sort_index() for run in runs)
        np.testing.assert_array_equal(probabilities(ours), probabilities(theirs))
    compared = fl.compare(result, cancer)
    assert "RandomForestClassifier m=5" in compared.conclusions.verdict.sentence
    assert [run.run_id for run in compared.conclusions.tuning["m"].runs] == [cancer.runs[0].run_id]


def test_it_does_not_pair_with_another_split_or_other_rows_with_the_same_targets(store, cancer):
    X, y = load_breast_cancer(return_X_y=True)
    noise = np.random.default_rng(0).normal(size=X.shape)
    for rows, seed in ((X, 1), (noise, 42)):
        X_train, X_test, y_train, y_test = train_test_split(rows, y, test_size=0.2, random_state=seed, stratify=y)
        model = sk.RandomForestClassifier(3, random_state=0).fit(X_train, y_train)
        result = fl.track(model, X_train, y_train, X_test, y_test, store=store)
        assert compare_runs([*result.runs, *cancer.runs]).pairs[0].difference is None


def test_a_later_sweep_pairs_through_a_dataframes_index(store):
    X, _ = make_classification(90, 5, random_state=3)
    frame = named(X).assign(amount=1e9 + X[:, 0].round(2))
    train, test = train_test_split(frame, test_size=0.2, random_state=42)
    parts = train.iloc[:, :-1], train["amount"], test.iloc[:, :-1], test["amount"]
    result = fl.track(sk.RandomForestRegressor(10, random_state=0).fit(*parts[:2]), *parts, store=store)
    later = fl.sweep(frame, "amount", store=store, models="bagging", **SMALL)
    assert later.sweep.profile.target_column.offset and not result.sweep.profile.target_column.offset
    assert compare_runs([*result.runs, *later.runs]).pairs[0].difference is not None


def test_the_dashboard_draws_it_beside_a_sweep_and_says_why_oob_is_absent(store, cancer, tmp_path, caplog):
    X, y = load_breast_cancer(return_X_y=True)
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.2, random_state=42, stratify=y)
    own = fl.track(sk.ExtraTreesClassifier(8, random_state=0).fit(X, y), X, y, X_test, y_test, name="mine", store=store)
    query = f"?runs={own.sweep_id},{cancer.sweep_id}&run={own.runs[0].run_id}"
    with JobQueue(store) as jobs:
        client = create_app(store, jobs=jobs, uploads=tmp_path, access=LOCAL).server.test_client()
        pages = {path: draw(client, path + query).text for path in ("/", "/trajectories", "/verdict", "/run")}
    assert all("mine" in text for text in pages.values())
    assert "without a bootstrap" in pages["/"] and "without a bootstrap" in pages["/run"]
    assert "An ExtraTrees ensemble of 8 trees" in pages["/run"] and "A forest of" not in pages["/run"]
    assert not [record for record in caplog.records if record.exc_info]


def test_extra_trees_are_not_called_a_forest(store):
    X, y = make_classification(120, 5, random_state=3)
    result = fl.track(sk.ExtraTreesClassifier(B, bootstrap=True, random_state=0).fit(X, y), X, y, store=store)
    assert result.conclusions.tuning["m"].table["model"].tolist() == ["extra trees"]
    assert result.summary["model"].tolist() == ["extra trees"]
    said = " ".join(result.conclusions.sentences())
    assert "endless ensemble" in said and "forest" not in said


def test_an_interrupted_call_is_not_resumed_as_another_model(tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    X, y = rare_class()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(SweepWriter, "log_run", interrupt)
        fl.track(sk.ExtraTreesClassifier(2).fit(X, y), X, y, store=tmp_path)
    (sweep_id,) = fl.runs(store=tmp_path)["sweep_id"]
    for use in (fl.resume, fl.rerun):
        with pytest.raises(fl.ForestlabError, match="Call track"):
            use(sweep_id, store=tmp_path)
