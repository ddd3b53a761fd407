import pandas as pd
import pytest
from mlflow import MlflowClient

import forestlab as fl
from forestlab.sweeps import fitting, plan
from forestlab.sweeps.lookup import stored_spec
from tests.sweeps.samples import ONE_FOREST, QUICK, assert_same_numbers, classes, numbers

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def original(store, tmp_path_factory):
    """A sweep whose file is gone."""
    path = tmp_path_factory.mktemp("data") / "table.csv"
    frame = classes()
    frame.assign(y=frame.y.mask(frame.index == 3), grade=frame.x2.round().clip(-1, 1).astype(int)).to_csv(
        path, index=False
    )
    result = fl.sweep(path, "y", store=store, m="1,3", ccp_alpha="cv", positive="yes", **QUICK)
    path.unlink()
    return result


def test_a_sweep_is_repeated_from_the_store_alone(original, store):
    again = fl.rerun(original.sweep_id[:8], store=store.location)
    assert (again.identical, again.differences, again.sweep.rerun_of) == (True, (), original.sweep_id)
    assert again.to_json()["identical"] is True
    assert_same_numbers(original, again)


def test_each_run_is_repeated_alone(original, store):
    for run in original.runs:
        again = fl.rerun(run, store=store)
        assert (again.identical, again.sweep.rerun_of) == (True, run.run_id)
        assert [new.settings for new in again.runs] == [run.settings]


def test_a_difference_is_named_with_the_library_that_changed(original, store, monkeypatch):
    versions = plan.versions()
    monkeypatch.setattr(plan, "versions", lambda: versions | {"numba": "99.0"})
    monkeypatch.setattr(fitting, "repeat_seed", lambda seed, repeat: seed + repeat + 1)
    again = fl.rerun(original.runs[-1], store=store)
    assert again.identical is False
    numbers_, libraries = again.differences
    assert all(word in numbers_ for word in ("forest m=3", "curves differ", "predictions differ"))
    assert f"numba {versions['numba']} → 99.0" in libraries


def test_a_variation_keeps_the_rest_and_can_be_paired(original):
    more = fl.rerun(original, trees=30, models="forest")
    assert (more.identical, more.sweep.rerun_kind) == (None, "variation")
    assert "identical" not in more.to_json()
    assert more.sweep.name == "table.csv, 30 trees, models forest"
    assert more.sweep.split_key == original.sweep.split_key
    first = more.runs[-1].table("curves").query("trees <= 20")["oob_error"]
    assert list(first) == list(original.runs[-1].table("curves")["oob_error"])
    assert fl.rerun(original, split_seed=1, models="tree").sweep.split_key != original.sweep.split_key


def test_a_run_becomes_another_model(original, store):
    tree, bagging, _, forest = original.runs
    assert [run.name for run in fl.rerun(bagging, store=store, m="1,2").runs] == ["forest m=1", "forest m=2"]
    assert [run.name for run in fl.rerun(tree, store=store, models="bagging").runs] == ["bagging"]
    assert [run.name for run in fl.rerun(forest, store=store, replace=False).runs] == ["forest m=3 no-replace"]


def test_roles_change_without_the_file(original):
    dropped = fl.rerun(original, drop="X0", **ONE_FOREST)
    assert "x0" not in set(dropped.table("importances")["feature"])
    assert fl.rerun(dropped).identical

    coded = fl.rerun(original, categorical="grade", **ONE_FOREST)
    assert coded.sweep.profile.features[-1].role == "categorical"
    assert coded.sweep.split_key == original.sweep.split_key

    other = fl.rerun(original, target="x0", **ONE_FOREST)
    assert other.sweep.task == "regression"
    predictions = other.table("predictions")
    assert list(predictions["truth"]) == pytest.approx(list(classes().x0[predictions["row"]]), abs=1e-6)


def test_test_rows_change_without_the_file(original, tmp_path):
    classes(30, seed=5).assign(grade=0).to_csv(tmp_path / "test.csv", index=False)
    held = fl.rerun(original, test_file=tmp_path / "test.csv", **ONE_FOREST)
    assert (held.sweep.details.n_train, held.sweep.details.n_test) == (199, 30)
    assert fl.rerun(held).identical
    assert fl.rerun(held, categorical="grade").sweep.split_key == held.sweep.split_key
    assert fl.rerun(held, test_size=0.2).sweep.split_key == original.sweep.split_key


def test_a_way_of_reading_takes_the_file(original, tmp_path):
    with pytest.raises(fl.ForestlabError, match="Add `data=FILE`"):
        fl.rerun(original, decimal=",")
    classes(60).to_csv(tmp_path / "table.csv", index=False)
    fresh = fl.rerun(original, data=tmp_path / "table.csv", **ONE_FOREST)
    assert (fresh.sweep.details.n_train, fresh.identical) == (48, None)


def test_dataframes_take_the_place_of_files(original):
    held = fl.rerun(original, test_file=classes(30, seed=5).assign(grade=0), **ONE_FOREST)
    assert (held.sweep.details.n_train, held.sweep.details.n_test) == (199, 30)
    both = fl.rerun(held, data=classes(60), test_file=classes(10))
    assert (both.sweep.details.n_train, both.sweep.details.n_test, both.identical) == (60, 10, None)
    with pytest.raises(fl.ForestlabError, match="test_file must be a file"):
        fl.rerun(original, test_file=classes().to_dict())


@pytest.mark.parametrize(("option", "value"), [("na", "-1"), ("drop", "x1"), ("categorical", "grade")])
def test_clearing_a_list_takes_the_file(store, option, value):
    frame = classes().assign(grade=lambda f: f.x2.round())
    marked = fl.sweep(frame, "y", store=store, **ONE_FOREST, **{option: value})
    with pytest.raises(fl.ForestlabError, match=f"Clearing `{option}` .* Add `data=FILE`"):
        fl.rerun(marked, **{option: ""})
    assert_same_numbers(fl.rerun(marked, data=frame, **{option: []}), fl.sweep(frame, "y", store=store, **ONE_FOREST))


def test_another_target_keeps_the_options_that_still_apply(store):
    frame = classes().assign(other=lambda f: f.x2 > 0)
    first = fl.sweep(frame, "y", store=store, criterion="entropy", class_weight="balanced", **ONE_FOREST)
    assert fl.rerun(first, target="other").runs[0].name == "forest m=2 entropy balanced"
    assert fl.rerun(first, target="x0").runs[0].name == "forest m=2"
    with pytest.raises(fl.ForestlabError, match="classification only"):
        fl.rerun(first, target="x0", class_weight="balanced")


def test_a_metric_of_the_users_own_is_no_difference(store):
    first = fl.sweep(classes(), "y", store=store, **ONE_FOREST)
    MlflowClient(store.address.uri).log_metric(first.runs[0].run_id, "oob_profit", 3.0)
    store.reload()
    assert store.find(first.runs[0].run_id).metrics["oob_profit"] == 3
    assert fl.rerun(first).identical


def test_top_features_reports_the_cost_on_the_same_test_rows(store):
    full = fl.sweep(numbers(400, p=8), "y", store=store, m="4,6", **QUICK | {"models": "bagging,forest"})
    two = fl.rerun(full, top_features=2)
    assert two.sweep.details.features == ("x0", "x1")
    assert two.sweep.split_key == full.sweep.split_key
    one = fl.rerun(full.recommended, store=store, top_features=1)
    cost = one.to_json()["selection"]
    assert cost["test_cost"] == one.runs[0].metrics["test_error"] - full.recommended.metrics["test_error"] > 0
    assert cost["different"]
    assert "With 1 of 8 features" in repr(one)
    with pytest.raises(fl.ForestlabError, match="fewer than the 8 features"):
        fl.rerun(full, top_features=8)


@pytest.fixture(scope="module")
def blind(store):
    return fl.sweep(classes(p=2), "y", store=store, blind=True, test_permutation=True, **QUICK)


def test_a_blind_sweep_holds_no_test_result(blind):
    for result in (blind, fl.rerun(blind, seed=1), fl.rerun(blind, top_features=1)):
        assert result.sweep.blind
        assert not [name for run in result.runs for name in run.metrics if name.startswith("test_")]
        assert result.table("curves")["test_error"].isna().all()
        assert set(result.table("predictions")["part"]) == {"oob"}
        assert "test_permutation" not in set(result.table("importances")["method"])
    assert set(blind.table("points")["part"]) == {"train"}
    with pytest.raises(fl.ForestlabError, match="forestlab reveal"):
        fl.rerun(blind, blind=False)


def test_a_blind_sweep_does_not_depend_on_its_test_rows(store):
    options = {"store": store, "blind": True, "m": 2} | QUICK
    assert_same_numbers(*(fl.sweep(classes(), "y", test_file=classes(40, seed=seed), **options) for seed in (1, 2)))


def test_reveal_records_the_recommendation_and_grows_the_same_trees(blind):
    shown = fl.reveal(blind)
    assert shown.to_json()["reveal"]["recommended_run_id"] == blind.recommended.run_id
    assert (shown.sweep.blind, shown.sweep.rerun_of, shown.identical) == (False, blind.sweep_id, True)
    assert shown.recommended.name == blind.recommended.name
    assert shown.summary["test_error"].notna().all()
    pd.testing.assert_series_equal(shown.table("curves")["oob_error"], blind.table("curves")["oob_error"])
    with pytest.raises(fl.ForestlabError, match="is not blind"):
        fl.reveal(shown)


def test_a_second_reveal_keeps_what_was_recommended_blind(store):
    hidden = fl.sweep(classes(), "y", store=store, blind=True, m=2, **QUICK)
    first = fl.reveal(hidden)
    record = first.to_json()["reveal"]
    for id in (record["recommended_run_id"], first.sweep_id):
        store.delete(id)
    assert fl.reveal(hidden).to_json()["reveal"] == record


def test_a_blind_refit_shows_its_cost_once_both_are_revealed(store):
    full = fl.sweep(classes(), "y", store=store, blind=True, **ONE_FOREST)
    small = fl.reveal(fl.rerun(full, top_features=2))
    assert small.to_json()["selection"]["test_cost"] is None
    assert stored_spec(fl.reveal(full).sweep).blind is False
    assert small.to_json()["selection"]["test_cost"] is not None


def stop_at(name, error):
    def progress(state):
        if state.message == name:
            raise error

    return progress


@pytest.mark.parametrize(("error", "status"), [(KeyboardInterrupt, "interrupted"), (RuntimeError, "failed")])
def test_resume_fits_only_what_is_missing(original, store, error, status):
    with pytest.raises(error) as stopped:
        fl.rerun(original, progress=stop_at("forest m=3", error))
    broken = fl.show(store.sweeps()[0].sweep_id, store=store)
    assert f"forestlab resume {broken.sweep_id[:8]}" in stopped.value.__notes__[0]
    assert (broken.sweep.status, [run.name for run in broken.runs]) == (status, ["bagging", "forest m=1"])

    seen = []
    mended = fl.resume(broken, progress=seen.append)
    assert seen[-1].total == 2 * (20 + 1)
    assert (mended.sweep_id, mended.sweep.status, mended.identical) == (broken.sweep_id, "finished", True)
    assert {run.run_id for run in broken.runs} < {run.run_id for run in mended.runs}
    assert_same_numbers(original, mended)
    assert_same_numbers(original, fl.resume(mended))


def test_a_sweep_with_no_finished_run_can_be_shown_but_not_revealed(store):
    with pytest.raises(KeyboardInterrupt):
        fl.sweep(
            classes(), "y", store=store, blind=True, progress=stop_at("forest m=2", KeyboardInterrupt), **ONE_FOREST
        )
    empty = fl.show(store.sweeps()[0].sweep_id, store=store)
    assert (empty.to_json()["runs"], empty.to_json()["conclusions"]["recommended_run_id"]) == ([], None)
    with pytest.raises(fl.ForestlabError, match="forestlab resume"):
        fl.reveal(empty)


def test_a_deleted_sweep_is_refused(store):
    gone = fl.sweep(classes(), "y", store=store, **ONE_FOREST)
    store.delete(gone.sweep_id)
    with pytest.raises(fl.ForestlabError, match="was deleted"):
        fl.rerun(gone)
