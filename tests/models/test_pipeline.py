import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.datasets import load_wine
from sklearn.tree import DecisionTreeClassifier, export_text

import forestlab as fl
from forestlab.data.loading import read_features
from forestlab.forest import TrainingSet
from forestlab.forest.sklearn_engine import to_batch
from forestlab.models.encoder import build_encoder
from forestlab.models.pipeline import build_pipeline, sklearn_trees
from forestlab.models.regrowing import Regrown
from forestlab.profile import Column
from tests.models.samples import SMALL, new_rows, probabilities, training

ALL_MODELS = {"models": "tree,bagging,forest", "ccp_alpha": "0,cv"}


def pipeline_of(store, run):
    return build_pipeline(run, Regrown(store, run).batches(1))


def test_a_tree_comes_back_from_the_flat_record_as_scikit_learn_made_it():
    X, y = load_wine(return_X_y=True)
    X[::7, 12] = np.nan
    original = DecisionTreeClassifier(random_state=0).fit(X, y)
    batch = to_batch(TrainingSet(X, y, 3), [original], [np.arange(len(y))])
    (tree,) = sklearn_trees(batch, np.arange(13), Column(name="y", role="target"))
    assert (tree.max_depth, tree.n_leaves) == (original.get_depth(), original.get_n_leaves())
    np.testing.assert_array_equal(tree.predict(X.astype(np.float32)), original.predict_proba(X))
    np.testing.assert_allclose(tree.compute_feature_importances(), original.feature_importances_)


def test_the_model_carries_every_setting_that_scikit_learn_has(store):
    options = {
        "max_depth": 4,
        "min_samples_leaf": 2,
        "ccp_alpha": 0.001,
        "max_samples": 0.5,
        "class_weight": "balanced",
    }
    sets = fl.sweep(training("kind"), "kind", store=store, **SMALL | options | {"models": "forest", "m": 2})
    bagging, forest = (pipeline_of(store, each.runs[0])[-1] for each in (sets, fl.rerun(sets, ordinal="all", jobs=1)))
    for found in (forest.get_params(), bagging.get_params() | bagging.estimator.get_params()):
        assert found.items() >= (options | {"max_features": 2}).items()


def test_the_encoder_gives_the_readers_very_numbers(swept):
    profile = swept("kind").sweep.profile
    columns = {column.name: column for column in profile.features}
    assert columns["reading"].offset and columns["trace"].scale != 1
    assert columns["joined"].role == columns["seen"].role == "date"
    encoder, places = build_encoder(profile.features, profile)
    for frame in (training("kind"), new_rows(), new_rows()[3:4]):
        found = encoder.transform(frame)[:, places].astype(np.float32)
        np.testing.assert_array_equal(found, read_features(frame, profile)[0])


def test_the_encoder_takes_dates_as_text_blank_columns_and_any_column_order(swept):
    profile = swept("kind").sweep.profile
    encoder, _ = build_encoder(profile.features, profile)
    frame = new_rows().assign(member=None)
    spelled = frame.assign(joined=frame["joined"].dt.strftime("%Y-%m-%d"), member=np.nan).iloc[:, ::-1]
    np.testing.assert_array_equal(encoder.transform(spelled), encoder.transform(frame))
    with config_context(transform_output="pandas"):
        found = encoder.transform(frame)
    np.testing.assert_array_equal(found, encoder.transform(frame))


def test_the_encoder_matches_whole_numbers_to_levels_beside_a_blank_column(swept):
    columns = [Column(name=name, role="categorical", levels=("20", "3")) for name in "ab"]
    encoder, _ = build_encoder(columns, swept("kind").sweep.profile)
    found = encoder.transform(pd.DataFrame({"a": [3, 20, 4], "b": np.nan}))
    np.testing.assert_array_equal(found, [[1, np.nan], [0, np.nan], [np.nan, np.nan]])


@pytest.mark.parametrize("engine", ["native", "sklearn"])
@pytest.mark.parametrize("target", ["kind", "code", "amount", "tiny"])
@pytest.mark.slow
def test_every_model_predicts_what_we_predict_and_what_was_stored(swept, store, target, engine):
    result = swept(target, engine=engine, **ALL_MODELS)
    assert len(result.runs) == 4
    for run in result.runs:
        pipeline = pipeline_of(store, run)
        stored = run.table("predictions").query("part == 'test'")
        pairs = (new_rows(), fl.predict(run, new_rows(), store=store)), (training(target).iloc[stored["row"]], stored)
        for rows, ours in pairs:
            if result.sweep.task == "regression":
                slack = 1e-5 * training(target)[target].std()
                np.testing.assert_allclose(pipeline.predict(rows), ours["prediction"], rtol=0, atol=slack)
            else:
                np.testing.assert_array_equal(pipeline.predict_proba(rows), probabilities(ours))
                assert list(map(str, pipeline.predict(rows))) == list(map(str, ours["prediction"]))
                assert set(pipeline.classes_) == set(training(target)[target])


def test_a_feature_subset_needs_only_its_own_columns(swept, store):
    (run,) = swept("kind", features="size,colour,joined").runs
    rows = new_rows()[["joined", "size", "colour"]]
    ours = probabilities(fl.predict(run, rows, store=store))
    np.testing.assert_array_equal(pipeline_of(store, run).predict_proba(rows), ours)
    np.testing.assert_array_equal(probabilities(fl.predict(run, new_rows(), store=store)), ours)


@pytest.mark.parametrize("engine", ["native", "sklearn"])
@pytest.mark.slow
def test_a_class_absent_from_training_keeps_its_column(store, engine):
    frame = pd.DataFrame({"x": np.arange(40) / 7, "y": ["a"] * 20 + ["c"] * 20})
    frame.loc[np.random.RandomState(42).permutation(40)[0], "y"] = "b"  # the split's first test row
    result = fl.sweep(frame, "y", store=store, stratify=False, engine=engine, models="tree,bagging", **SMALL)
    for run in result.runs:
        pipeline = pipeline_of(store, run)
        assert list(pipeline.classes_) == ["a", "b", "c"]
        assert not pipeline.predict_proba(frame)[:, 1].any()
        assert list(pipeline.predict(frame.iloc[[0, -1]])) == ["a", "c"]


def test_a_file_with_no_header_is_taken_by_position_only_if_its_target_is_last(store, tmp_path):
    path, frame = tmp_path / "bare.csv", training("kind")
    frame[["size", "visits", "kind"]].to_csv(path, header=False, index=False)
    (run,) = fl.sweep(path, "column_3", store=store, models="forest", m=1, **SMALL).runs
    found = pipeline_of(store, run).predict_proba(pd.read_csv(path, header=None))
    np.testing.assert_array_equal(found, probabilities(fl.predict(run, path, store=store)))

    frame[["kind", "size", "visits"]].to_csv(path, header=False, index=False)
    (run,) = fl.sweep(path, "column_1", store=store, models="forest", m=1, **SMALL).runs
    with pytest.raises(ValueError, match="column_2"):
        pipeline_of(store, run).predict(pd.read_csv(path, header=None))


def test_scikit_learns_own_tools_read_the_pipeline(swept, store):
    (run,) = swept("kind", ordinal="all").runs
    pipeline = pipeline_of(store, run)
    names = pipeline["encode"].get_feature_names_out()
    mdi = run.table("importances").query("method == 'mdi'").set_index("feature")["value"]
    np.testing.assert_allclose(pipeline["model"].feature_importances_, mdi[names], atol=1e-9)
    assert "size" in export_text(pipeline["model"].estimators_[0], feature_names=names)
    assert pipeline.score(training("kind"), training("kind")["kind"]) > 0.8
