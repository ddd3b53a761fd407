import threading

import numpy as np
import pandas as pd
import pytest

import forestlab as fl
from forestlab.conclusions import conclude
from forestlab.conclusions.paired import compare_pair
from forestlab.data.loading import load
from forestlab.sweeps import inputs, plan, race, schedule
from forestlab.sweeps.plan import prepare
from forestlab.sweeps.spec import make_spec
from forestlab.sweeps.sweep_tables import SweepTables
from tests.sweeps.samples import assert_same_numbers, classes, numbers

TREES_ONLY = {"target": "y", "models": "tree,bagging,forest"}


@pytest.fixture(autouse=True, scope="module")
def _small_tables_are_large():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(race, "CHEAP", 0)
        patch.setattr(race, "ROUND_WORK", 0)
        patch.setattr(inputs, "LARGE_ROWS", 300)
        patch.setattr(plan, "FEWEST_LEAVES", 15)
        patch.setattr(schedule, "FIRST_ROUND_SECONDS", 600)
        yield


@pytest.fixture(scope="module")
def seen():
    return []


@pytest.fixture(scope="module")
def raced(store, seen):
    return fl.sweep(numbers(800), store=store, progress=seen.append, **TREES_ONLY)


def planned(**options):
    return prepare(make_spec({"models": "bagging,forest"} | options), load(numbers(500), target="y"))


@pytest.mark.parametrize(
    ("options", "trees", "leaves", "repeats"),
    [
        ({}, "auto", {1, 5, 20}, 1),
        ({"repeats": 2, "max_depth": 4}, "auto", {1, 5, 20}, 2),
        ({"resplit": True}, "auto", {1, 5, 20}, 3),
        ({"models": "bagging"}, "auto", {1}, 1),
        ({"trees": 200}, 200, {1}, 3),
        ({"m": 2}, 200, {1}, 3),
        ({"min_samples_leaf": 3}, 200, {3}, 3),
        ({"max_depth": "2,4"}, 200, {1}, 3),
        ({"m": "1,2", "trees": "Auto"}, "auto", {1}, 1),
    ],
)
def test_only_a_sweep_with_no_grid_or_trees_searches(options, trees, leaves, repeats):
    made = planned(**options)
    assert (made.inputs.spec.trees, made.inputs.spec.repeats) == (trees, repeats)
    assert {settings.min_samples_leaf for settings in made.grid} == leaves
    assert bool(made.raced) == (trees == "auto")


@pytest.mark.slow
def test_weak_settings_stop_early_and_the_winner_has_enough_trees(raced):
    stopped, best = [run for run in raced.runs if run.stopped_early], raced.recommended
    assert len(raced.runs) == raced.sweep.planned_runs == 17
    assert len(stopped) == 13
    for run in stopped:
        assert run.name.endswith("(stopped early)")
        assert len(run.table("curves")) == run.settings.trees < 100
        assert "importances" not in run.tables
    assert "importances" in best.tables
    assert best.settings.trees >= max(200, raced.conclusions.trees[best.run_id].enough)
    assert 0 < best.metrics["test_error_sd"] < 0.1 * best.metrics["test_error"]
    assert 1 not in raced.conclusions.tied_m
    assert not any(run.stopped_early for run in raced.conclusions.verdict.runs)
    assert {tuning.recommended_run.run_id for tuning in raced.conclusions.tuning.values()} == {best.run_id}
    assert raced.summary["stopped_early"].sum() == 13
    assert "13 settings fell behind and stopped early" in repr(raced)
    assert conclude(stopped).recommended_run is None


@pytest.mark.slow
def test_forest_and_bagging_are_compared_at_one_size(raced):
    a, b = (run for run in raced.runs if run.kind.has_oob and not run.stopped_early)
    labels = {run.run_id: run.name for run in raced.runs}
    pair = compare_pair(a, b, "test", labels)
    then = [run.table("curves").set_index("trees")["test_error"][100] for run in (a, b)]
    assert pair.difference.value == pytest.approx(then[0] - then[1])
    assert "with 100 trees each" in pair.sentence
    short = next(run for run in raced.runs if run.stopped_early)
    assert "too few trees" in compare_pair(a, short, "test", labels).reason


@pytest.mark.slow
def test_provisional_answers_come_before_the_store_is_opened(raced, seen):
    first = next(state for state in seen if state.provisional)
    assert first.sweep_id is None
    assert first.provisional[-1].startswith("x0")
    assert seen[-1].done == seen[-1].total
    assert [state.fraction for state in seen] == sorted(state.fraction for state in seen)
    assert raced.sweep.summary[0] == raced.answers[0].sentence


@pytest.mark.slow
def test_the_threads_and_a_rerun_change_nothing(raced):
    again = fl.rerun(raced, jobs=1)
    assert again.identical
    assert_same_numbers(raced, again)


@pytest.mark.slow
def test_each_run_is_what_its_settings_give_alone(raced, store):
    for run in (raced.recommended, next(run for run in raced.runs if run.stopped_early)):
        assert fl.rerun(run.run_id, store=store).identical
    assert {run.settings.trees for run in fl.rerun(raced, m="2,3", models="forest").runs} == {200}


@pytest.mark.slow
def test_a_race_that_is_resumed_ends_as_one_that_ran_through(raced, store):
    def stop(state):
        if state.sweep_id and len(store.runs([state.sweep_id])) > 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fl.sweep(numbers(800), store=store, progress=stop, **TREES_ONLY)
    half = fl.show(store.sweeps()[0].sweep_id, store=store)
    assert 3 < len(half.runs) < len(raced.runs)
    assert half.recommended is None
    assert "stopped early" in repr(half)
    assert_same_numbers(raced, resumed := fl.resume(half.sweep_id, store=store))
    assert set(resumed.sweep.tables) == set(raced.sweep.tables)
    for name in raced.sweep.tables:
        own, other = (each.sweep.table(name).drop(columns="run_id", errors="ignore") for each in (raced, resumed))
        pd.testing.assert_frame_equal(own, other, check_exact=True)


@pytest.mark.slow
def test_a_race_goes_on_to_its_conclusions_while_the_store_is_busy(store, monkeypatch):
    concluded, of_all = threading.Event(), SweepTables.of_all
    monkeypatch.setattr(SweepTables, "of_all", lambda *given: (of_all(*given), concluded.set()))

    def hold_up(state):
        assert threading.current_thread() is threading.main_thread()
        if state.message == "Opening the store":
            assert concluded.wait(120)

    result = fl.sweep(numbers(400), "y", store=store, progress=hold_up)
    assert set(result.sweep.table("effects")["run_id"]) == {result.recommended.run_id}
    assert {"correlations", "folds"} <= set(result.sweep.tables)


@pytest.mark.slow
def test_a_race_that_is_stopped_leaves_no_thread_at_work(store):
    def stop(state):
        raise KeyboardInterrupt

    before = set(threading.enumerate())
    with pytest.raises(KeyboardInterrupt):
        fl.sweep(numbers(800), "y", store=store, progress=stop)
    for thread in set(threading.enumerate()) - before:
        if thread.name.startswith("forestlab-fit"):
            thread.join(60)
            assert not thread.is_alive()


@pytest.mark.slow
def test_larger_leaves_win_where_the_target_is_noisy(store):
    table = classes(1500, p=3)
    flipped = np.random.default_rng(1).random(len(table)) < 0.3
    table["y"] = np.where(flipped ^ (table["y"] == "yes"), "yes", "no")
    searched, plain = (fl.sweep(table, store=store, **TREES_ONLY, **own) for own in ({}, {"m": 1, "repeats": 1}))
    assert searched.recommended.settings.min_samples_leaf > 1
    assert searched.recommended.metrics["test_brier"] < 0.97 * plain.recommended.metrics["test_brier"]


@pytest.mark.slow
def test_a_cheap_grid_is_grown_in_full_and_its_winner_grows_on(store, monkeypatch):
    monkeypatch.setattr(race, "CHEAP", 10**9)
    result = fl.sweep(numbers(100, p=3), store=store, tolerance=0.002, **TREES_ONLY)
    sizes = {run: run.settings.trees for run in result.runs if run.kind.has_oob}
    assert sizes.pop(result.recommended) == 1000
    assert set(sizes.values()) == {200}
    assert not any(run.stopped_early for run in result.runs)
    assert len(result.conclusions.tuning["m"].runs) == 3


@pytest.mark.slow
@pytest.mark.parametrize("ties", [{"group": "unit"}, {"time": "day"}, {"blind": True}, {"resplit": True}])
def test_a_race_respects_how_rows_are_held_out(store, ties):
    table = numbers(600, p=3).assign(unit=np.arange(600) // 5, day=pd.date_range("2020-01-01", periods=600))
    features = {"features": "x0,x1,x2", "drop": [name for name in ("unit", "day") if name not in ties.values()]}
    result = fl.sweep(table, store=store, **TREES_ONLY, **features, **ties)
    stopped = [run for run in result.runs if run.stopped_early]
    assert min(run.metrics["race_p"] for run in stopped) < 0.05
    assert all(("forward_error" in run.metrics) == ("time" in ties) for run in stopped)
    assert all(("test_error" in run.metrics) != ("blind" in ties) for run in stopped)
    assert result.recommended.settings.min_samples_leaf < 20


@pytest.mark.slow
def test_with_many_classes_the_error_rate_of_full_forests_has_its_say(store):
    table = numbers(1000, p=9).assign(y=lambda frame: pd.qcut(frame.y, 5, labels=list("abcde")))
    result = fl.sweep(table, store=store, min_samples_leaf=1, m="1,3,6", trees="auto", **TREES_ONLY)
    assert [run.settings.m for run in result.runs if run.stopped_early] == [1]


@pytest.mark.slow
def test_on_few_rows_the_textbook_m_stays_in_the_race_until_it_is_beaten(store, monkeypatch):
    monkeypatch.setattr(inputs, "LARGE_ROWS", 5_000)
    table = numbers(150, p=12).assign(y=np.random.default_rng(1).normal(size=150))
    result = fl.sweep(table, store=store, **TREES_ONLY)
    usual = [run for run in result.runs if run.settings.m == 4 and run.kind.has_oob]
    assert all(not run.stopped_early or run.metrics["race_p"] < 0.05 for run in usual)
    assert result.recommended in usual
    assert result.recommended.settings.trees >= 200
