"""Whole sweeps through the public API."""

import json
import warnings
from concurrent.futures import wait

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.tree import DecisionTreeClassifier

import forestlab as fl
from forestlab import memory
from forestlab.data.loading import load
from forestlab.forest import grow, predict
from forestlab.measure.measurement import Fit
from forestlab.store import StoreUnavailableError, SweepWriter
from forestlab.sweeps import executors, fitting, schedule
from forestlab.sweeps.inputs import SweepInputs, repeat_seed
from forestlab.sweeps.lookup import stored_spec
from forestlab.sweeps.plan import prepare
from tests.sweeps.samples import ONE_FOREST, QUICK, assert_same_numbers, classes, numbers

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def result(store):
    return fl.sweep(classes(), "y", store=store, m="1,2", positive="YES", jobs=1, **QUICK)


def test_what_is_returned_is_what_was_stored(result, store):
    assert result.sweep.status == "finished"
    assert [run.name for run in result.runs] == ["tree", "bagging", "forest m=1", "forest m=2"]
    stored = fl.show(result.sweep_id[:8], store=store.location)
    assert_same_numbers(result, stored)
    assert stored.to_json()["conclusions"] == result.to_json()["conclusions"]
    assert list(stored.sweep.summary) == result.conclusions.sentences()


def test_a_single_tree_has_no_oob_figures(result):
    tree = json.loads(json.dumps(result.to_json(), allow_nan=False))["runs"][0]
    assert (tree["model"], tree["oob_error"], tree["enough_trees"]) == ("tree", None, None)
    assert set(result.runs[0].table("predictions")["part"]) == {"test"}


def test_metrics_and_confusion_follow_from_the_predictions(result):
    run = result.runs[-1]
    test = run.table("predictions").query("part == 'test'")
    assert list(test["truth"]) == list(classes().y[test["row"]])
    recalls = [metrics.recall_score(g["truth"], g["prediction"], pos_label="yes") for _, g in test.groupby("repeat")]
    assert run.metrics["test_recall"] == pytest.approx(np.mean(recalls))
    assert run.metrics["test_recall_sd"] == pytest.approx(np.std(recalls, ddof=1))
    counts = run.table("confusion").query("part == 'test'").groupby(["truth", "prediction"])["count"].sum()
    assert list(counts) == list(metrics.confusion_matrix(test["truth"], test["prediction"]).ravel())


@pytest.mark.parametrize("jobs", [2, 3, 16])
def test_jobs_change_nothing(result, store, jobs):
    assert_same_numbers(result, fl.sweep(classes(), "y", store=store, m="1,2", positive="yes", jobs=jobs, **QUICK))


def test_a_table_too_large_for_fits_side_by_side_gives_the_same_numbers(result, store, monkeypatch):
    monkeypatch.setattr(executors, "SIDE_BY_SIDE_BYTES", 1)
    monkeypatch.setattr(executors, "WAITING_RESULT_BYTES", 1)
    assert_same_numbers(result, fl.sweep(classes(), "y", store=store, m="1,2", positive="yes", jobs=3, **QUICK))


def test_curve_points_equal_fresh_scikit_learn_fits(store):
    frame = classes(labels=(0, 1))
    swept = fl.sweep(
        frame,
        "y",
        store=store,
        models=QUICK["models"],
        m=2,
        trees=30,
        repeats=1,
        engine="sklearn",
        seed=7,
        split_seed=3,
    )
    X, X_test, y, y_test = train_test_split(
        frame.iloc[:, :-1], frame.y, test_size=0.2, random_state=3, stratify=frame.y
    )
    tree, bagging, forest = (run.table("curves").set_index("trees") for run in swept.runs)
    models = [(tree, 1, DecisionTreeClassifier(random_state=7))]
    for b in (1, 7, 30):
        models.append((forest, b, RandomForestClassifier(b, max_features=2, random_state=7)))
        models.append((bagging, b, BaggingClassifier(DecisionTreeClassifier(), b, random_state=7)))
    for curve, b, model in models:
        model.fit(X, y)
        assert curve.test_error[b] == pytest.approx(1 - model.score(X_test, y_test))
        assert curve.train_error[b] == pytest.approx(1 - model.score(X, y))


def test_regression_equals_scikit_learn(store):
    frame = numbers()
    (run,) = fl.sweep(frame, "y", store=store, engine="sklearn", **ONE_FOREST | {"trees": 40}).runs
    X, X_test, y, y_test = train_test_split(frame.iloc[:, :-1], frame.y, test_size=0.2, random_state=42)
    model = RandomForestRegressor(40, max_features=2, random_state=42, oob_score=True).fit(X, y)
    assert run.metrics["oob_r2"] == pytest.approx(model.oob_score_)
    assert run.metrics["test_mae"] == pytest.approx(metrics.mean_absolute_error(y_test, model.predict(X_test)))
    mdi = run.table("importances").query("method == 'mdi'")
    assert list(mdi["feature"]) == list(X.columns)
    np.testing.assert_allclose(mdi["value"], model.feature_importances_)


def test_a_regrown_repeat_gives_its_stored_predictions(store):
    (run,) = fl.sweep(
        classes(), "y", store=store, resplit=True, features="x3,x0,x1", **ONE_FOREST | {"repeats": 2}
    ).runs
    inputs = SweepInputs(stored_spec(run.sweep), store.dataset(run.sweep))
    fold = inputs.fold(1)
    grower = grow(fold.training, run.settings, repeat_seed(inputs.spec.seed, 1))
    shares = predict(grower.grown(), fold.X_test)
    test = run.table("predictions").query("part == 'test'")
    np.testing.assert_allclose(shares[:, 1], test.query("repeat == 1")["p_yes"])
    assert set(test.query("repeat == 0")["row"]) != set(test.query("repeat == 1")["row"])


def test_a_fit_with_only_test_predictions_becomes_a_run(monkeypatch):
    def linear(inputs, planned, *_):
        fold = inputs.fold(planned.repeat)
        model = LogisticRegression().fit(fold.training.X, fold.training.y)
        accuracies.append(model.score(fold.X_test, inputs.dataset.y[fold.split.test]))
        return Fit(test=model.predict_proba(fold.X_test)), model.predict_proba

    accuracies = []
    monkeypatch.setattr(fitting, "fit_model", linear)
    plan = prepare(fl.SweepSpec(), load(classes(p=2), target="y"))
    inputs, planned = plan.inputs, plan.planned_fits()[0]
    run = fitting.join_repeats(planned.settings, [fitting.fit_repeat(inputs, planned)], 0)
    assert set(run.tables) == {"predictions", "confusion", "regions", "repeats"}
    assert [run.metrics["test_accuracy"]] == accuracies
    assert all(name.startswith("test_") for name in run.metrics)


def test_two_features_get_regions_and_a_tree_gets_nodes_in_their_own_units(store):
    frame = classes(p=2).assign(x0=lambda f: 1.7e9 + 100 * f.x0)
    swept = fl.sweep(frame, "y", store=store, m=1, **QUICK)
    regions = swept.runs[-1].table("regions")
    assert regions.nsmallest(1, ["x", "y"])["prediction"].item() == "no"
    assert regions.nlargest(1, ["x", "y"])["prediction"].item() == "yes"
    np.testing.assert_allclose(sorted(swept.table("points")["x"]), sorted(frame.x0), atol=0.01, rtol=0)
    nodes = swept.runs[0].table("nodes")
    assert nodes["feature"][0] == "x0"
    assert nodes["threshold"][0] == pytest.approx(1.7e9, abs=60)
    assert nodes["feature"].isna().equals(nodes["threshold"].isna())


def test_correlated_leaders_are_found_in_a_wide_table(store):
    frame = numbers(p=70).assign(twin=lambda f: -np.exp(f.x0))
    pairs = fl.sweep(frame, "y", store=store, **ONE_FOREST | {"m": 20}).table("correlations")
    assert pairs.to_numpy().tolist() == [["x0", "twin", pytest.approx(-1)]]


def test_a_test_frame_and_test_permutation(store):
    swept = fl.sweep(classes(), "y", store=store, test_file=classes(50, seed=1), test_permutation=True, **ONE_FOREST)
    assert (swept.sweep.details.n_train, swept.sweep.details.n_test) == (200, 50)
    found = swept.table("importances").query("method == 'test_permutation'")
    assert found.nlargest(1, "value")["feature"].item() == "x0"


@pytest.mark.parametrize(
    ("frame", "options"),
    [
        (classes(p=2).drop(columns="x1"), {}),
        (classes(), {"test_size": 0}),
        (classes(), {"trees": 1, "repeats": 1}),
        (numbers(), {"models": "tree", "max_depth": "1,none", "test_size": 0}),
        (classes(8), {}),
        (pd.concat([classes(), classes(1).assign(y="rare")]), {"class_weight": "balanced", "replace": False}),
        (classes(p=2).assign(x1=lambda f: np.where(f.x1 > 1, None, np.where(f.x1 > 0, "a", "b"))), {}),
    ],
    ids=["one feature", "no test rows", "one tree", "nothing to choose by", "tiny", "rare class", "text with gaps"],
)
def test_corners_finish_and_print(store, frame, options):
    swept = fl.sweep(frame, "y", store=store, **QUICK | options)
    assert len(swept.summary) == swept.sweep.planned_runs
    assert "nan" not in repr(swept).lower().split()
    json.dumps(swept.to_json(), allow_nan=False)


def test_progress_counts_every_tree(store):
    seen = []
    swept = fl.sweep(classes(), "y", store=store, progress=seen.append, m=2, **QUICK)
    assert [state.done for state in seen] == sorted(state.done for state in seen)
    assert (seen[-1].done, seen[-1].total, seen[-1].fraction, seen[-1].sweep_id) == (82, 82, 1, swept.sweep_id)


def test_the_warnings_of_mlflows_start_are_ignored_before_a_fit_can_swap_the_filters(store, monkeypatch, recwarn):
    def begin(*given):
        for message in ("SOCKS support in urllib3", "IProgress not found", "Something else"):
            warnings.warn(message, stacklevel=1)
        return real(*given)

    real = schedule.Schedule
    monkeypatch.setattr(schedule, "Schedule", begin)
    fl.sweep(classes(), "y", store=store, **ONE_FOREST)
    assert [str(each.message) for each in recwarn if each.filename == __file__] == ["Something else"]


def test_a_notebook_shows_users_text_as_text(store):
    frame = classes(labels=("<i>a", "<i>b")).rename(columns={"x0": "<script>x</script>"})
    html = fl.sweep(frame, "y", store=store, name="<img src=x>", **ONE_FOREST)._repr_html_()
    assert "&lt;script&gt;x" in html
    assert not any(tag in html for tag in ("<script", "<img", "<i>"))


def test_the_store_learns_no_folder_names(store, tmp_path):
    classes().to_csv(tmp_path / "t.csv", index=False)
    swept = fl.sweep(tmp_path / "t.csv", "y", store=store, **ONE_FOREST)
    assert swept.sweep.details.spec["data"] == "t.csv"


def test_comparing_runs_tests_exactly_those_runs(result, store):
    *_, one, other = result.runs
    (pair,) = fl.compare(one, other.run_id[:10], store=store).conclusions.verdict.pairs
    assert {pair.a, pair.b} == {one.run_id, other.run_id}
    assert set(fl.runs(store=store)["run_id"]) >= {one.run_id, other.run_id}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"m": 6}, "more than the number of features"),
        ({"target": "yy"}, "Did you mean 'y'"),
        ({"positive": "maybe"}, "The classes are 'no', 'yes'"),
        ({"target": "x0", "positive": "1"}, "`task='classification'`"),
        ({"target": "x0", "cost_ratio": 2}, "two classes"),
        ({"target": "x0", "class_weight": "balanced"}, "classification only"),
        ({"test_size": 0, "test_permutation": True}, "needs test rows"),
        ({"jobs": 0}, "`jobs`"),
        ({"data": np.zeros(3)}, "got ndarray"),
    ],
)
def test_a_refusal_writes_nothing(tmp_path, options, message):
    with pytest.raises(fl.ForestlabError, match=message):
        fl.sweep(**{"data": classes(), "target": "y", "store": tmp_path / "store"} | options)
    assert not list(tmp_path.iterdir())


def test_a_sweep_that_cannot_fit_in_memory_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "available_memory", lambda: 200 * 2**20)
    with pytest.raises(fl.ForestlabError, match="This sweep of 200 rows and 5 features needs about"):
        fl.sweep(classes(), "y", store=tmp_path / "store", trees=100_000, repeats=1_000)
    assert not list(tmp_path.iterdir())


def test_scarce_memory_costs_threads_before_it_costs_the_sweep(monkeypatch):
    plan = prepare(fl.SweepSpec(models="bagging,forest", trees=200), load(classes(), target="y"))
    plenty = executors.affordable_threads(plan.inputs, plan.grid, 64)
    room = executors.growing_bytes(plan.inputs, plan.grid[-1], 20)
    monkeypatch.setattr(executors, "available_memory", lambda: room)
    assert (plenty, executors.affordable_threads(plan.inputs, plan.grid, 64)) == (64, 16)


def test_results_that_are_ready_when_the_store_goes_away_are_not_fitted_again(result, store, monkeypatch):
    def outage(*_):
        raise StoreUnavailableError("Cannot reach the store.")

    def wait_for_every_fit(state):
        if state.sweep_id:
            wait(futures)

    futures, submit = [], executors.Threads.submit
    with monkeypatch.context() as patch, pytest.raises(fl.ForestlabError, match="4 unsent runs"):
        patch.setattr(executors.Threads, "submit", lambda *task: futures.append(submit(*task)) or futures[-1])
        patch.setattr(SweepWriter, "_log_run", outage)
        fl.rerun(result, progress=wait_for_every_fit)
    seen = []
    assert fl.resume(store.sweeps()[0].sweep_id, store=store, progress=seen.append).identical
    assert seen[-1].total == 0
