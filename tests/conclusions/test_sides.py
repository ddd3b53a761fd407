"""Several sweeps side by side: which predict the same thing, what they are called, and what is concluded."""

import json
from itertools import combinations, permutations

import numpy as np
import pandas as pd
import pytest

from benchmarks.harness import fit_runs
from forestlab import wording
from forestlab.charts import marks
from forestlab.charts.curves import REST, curves_chart
from forestlab.charts.scope import Scope
from forestlab.charts.tuning import setting_chart
from forestlab.conclusions import comparable_groups, conclude
from forestlab.data.loading import load
from forestlab.profile import ReadOptions
from forestlab.sweeps.sides import side_by_side
from tests.conclusions.made import loss_matrix, with_sweep


def table(seed=0, rows=240, task="classification"):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(rows, 4)).round(3), columns=["sex", "fare", "age", "noise"])
    score = 3 * frame.sex + frame.fare + random.normal(0, 0.3, rows)
    return frame.assign(y=np.where(score > 0, "yes", "no") if task == "classification" else score.round(3))


def swept(frame, name="train.csv", drop=(), reading=None, **options):
    data = load(frame, target=frame.columns[-1], name=name, options=ReadOptions(drop=drop, **reading or {}))
    return fit_runs(data, **{"models": "forest", "m": "1,2", "trees": 20, "repeats": 2} | options)


def compared(*sweeps):
    return conclude(side_by_side(run for runs in sweeps for run in runs))


def labels(*sweeps):
    return [entry.side.label for entry in compared(*sweeps).contrast.entries]


@pytest.fixture(scope="module")
def full():
    return swept(table())


@pytest.fixture(scope="module")
def without(full):
    return swept(table(), drop=["sex"])


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_content_decides_what_predicts_the_same_thing(task):
    frame, quick = table(task=task), {"m": 1, "trees": 2, "repeats": 1}
    first = swept(frame, **quick)
    renamed = frame.set_axis(list("abcdz"), axis="columns")
    same = {
        "renamed": swept(renamed, "copy.csv", **quick),
        "renamed, with fewer columns and another split": swept(renamed, "x.csv", ["a"], split_seed=1, **quick),
        "shuffled and filtered": swept(frame.sample(150, random_state=0), "some.csv", **quick),
    }
    other = {
        "other rows under the same names": swept(table(1, task=task), **quick),
        "another target": swept(frame.assign(y=frame.y.to_numpy()[::-1]), **quick),
    }
    for case, runs in (same | other).items():
        assert len(comparable_groups([*first, *runs])) == (1 if case in same else 2), case


def test_tables_that_are_both_sorted_by_class_are_not_taken_for_one():
    one, other = (swept(table(seed, rows).sort_values("y"), m=1, trees=2) for seed, rows in ((0, 240), (1, 236)))
    assert len(comparable_groups([*one, *other])) == 2


def test_a_lost_copy_of_the_data_costs_no_answer(full, without):
    assert labels(with_sweep(full, load_data=None), without) == ["with sex", "without sex"]


def test_sweeps_are_labelled_by_what_differs(full, without):
    frame = table()
    cases = [
        (swept(frame, seed=1), ["seed 42", "seed 1"]),
        (swept(frame, trees=10), ["20 trees", "10 trees"]),
        (swept(frame[:200]), ["240 rows", "200 rows"]),
        (swept(frame.assign(age=frame.age.abs())), ["original values", "age changed"]),
        (swept(frame, features=["fare"], m=1), ["all 4 features", "only fare"]),
        (swept(frame.rename(columns={"sex": "gender"}), "copy.csv"), ["train.csv", "copy.csv"]),
        (swept(frame, reading={"time": "age"}), ["random rows", "along age"]),
        (swept(table(1, 100)), ["train.csv, 240 rows", "train.csv, 100 rows"]),
    ]
    for runs, expected in cases:
        assert labels(full, runs) == expected
    both = swept(frame, drop=["sex"], seed=1)
    assert labels(full, without, both) == ["with sex", "without sex", "without sex, seed 1"]
    assert len(set(labels(full, swept(frame), swept(frame)))) == 3


def test_the_change_is_tested_row_by_row(full, without):
    found = compared(full, without)
    first, second = found.contrast.entries
    before, after = (loss_matrix(entry.run, "test").to_numpy().mean() for entry in (first, second))
    assert (second.outcome, second.change[0]) == ("worse", pytest.approx(after - before))
    assert found.details[0].lead == (
        f"Without sex: the test error rises from {wording.percent(before)} to {wording.percent(after)}."
    )
    assert found.verdict.pairs[0].p == second.pair.p


def test_rows_that_cannot_be_paired_say_why(full):
    for runs, reason in ((swept(table(), split_seed=1), "different splits"), (swept(table()[:200]), "different rows")):
        contrast = compared(full, runs).contrast
        assert contrast.entries[1].outcome == "not paired"
        assert reason in contrast.sentence


def test_every_answer_speaks_of_every_sweep_and_tunes_each_alone(full, without):
    found = compared(full, without)
    for answer in found.details:
        text = " ".join([answer.sentence, *answer.notes]).lower()
        assert "both sweeps" in text or ("with sex" in text and "without sex" in text), answer.topic
    for side, runs in zip(found.sides.values(), (full, without), strict=True):
        assert [run.run_id for run in side.tuning["m"].runs] == [run.run_id for run in runs]
        assert side.recommended_run_id == conclude(runs).recommended_run_id


def test_grids_on_the_same_data_are_tuned_as_one(full):
    found = compared(full, swept(table(), "copy.csv", m="3,4"))
    assert [run.name for run in found.tuning["m"].runs] == [f"forest m={m}" for m in (1, 2, 3, 4)]


def test_the_order_of_the_sweeps_changes_nothing(full, without):
    sweeps = [full, without, swept(table(1))]
    assert len({json.dumps(compared(*order).to_json(), allow_nan=False) for order in permutations(sweeps)}) == 1


def test_the_json_says_whose_its_single_values_are(full, without):
    found = compared(without, full)
    joint, own = found.to_json(), found.sides["with sex"].to_json()
    assert joint["describes"] == [full[0].sweep.sweep_id]
    assert {name for name in own if joint[name] != own[name]} == {"answers", "comparisons"}


def test_dropping_the_leader_moves_no_other_feature(full, without):
    (moves,) = compared(full, without).moves
    assert moves.shifts("without sex")["fare"] == 0
    assert moves.sentences[0].startswith("Without sex: sex (rank 1) is gone; fare now leads, up from rank 2")


def test_each_sweep_has_its_own_colours(full, without):
    assert len(set(Scope(compared(full, without)).colours.values())) == 4


def test_bagging_stands_out_from_many_like_curves():
    runs = swept(table(), models="bagging,forest", m="1..3", min_samples_leaf="1..4", trees=10, repeats=1)
    scope = Scope(conclude(runs))
    chart = curves_chart(scope, runs, ["oob"])
    groups = [trace["legendgroup"] for trace in chart.figure["data"] if trace["mode"] == "lines"]
    assert groups[:-2] == [REST] * 14
    assert sorted(name.split()[0] for name in groups[-2:]) == ["bagging", "forest"]


def test_a_tree_that_is_not_the_best_says_why_it_is_shown():
    runs = swept(table(), models="tree,forest", m=2, max_depth="1,none", trees=10)
    shown = conclude(runs).verdict.runs[1]
    better = [run for run in runs if run.kind.is_one_tree and run is not shown]
    better[0].metrics["test_error"] = 0.0
    note = next(note for note in conclude(runs).verdict.notes if "single trees" in note)
    assert f"{shown.name} is shown because" in note and f"{better[0].name} did better" in note


def test_long_names_are_wrapped_and_never_look_alike():
    pairs = [f"forest m=2 leaf=10 − {name} leaf=10" for name in ("tree", "bagging", "forest m=4")]
    assert [tick.replace("<br>", " ") for tick in marks.ticks(pairs, 30, 4)] == pairs
    assert len(set(marks.ticks(pairs, 20))) == 3


def test_runs_that_form_no_grid_are_compared_as_they_are():
    runs = swept(table(), m="1,2,3", min_samples_leaf="1,5,10")
    picked = [run for run in runs if run.name in ("forest m=1", "forest m=2 leaf=5", "forest m=3 leaf=10")]
    found = conclude(picked)
    for tuning in found.tuning.values():
        assert (list(tuning.runs), tuning.recommended_run) == (picked, found.recommended_run)
    assert "differ in leaf size too" in found.tuning["m"].sentence
    for some in combinations(runs[:6], 4):
        found = conclude(some)
        assert {tuning.recommended_run for tuning in found.tuning.values()} == {found.recommended_run}


def test_a_run_that_was_not_tested_is_neither_tied_nor_worse():
    scope = Scope(conclude(swept(table(), min_samples_leaf="1,5")))
    tuning = scope.conclusions.tuning["m"]
    numbers = setting_chart(scope, tuning).data()
    assert set(numbers["name"][numbers["tied"].notna()]) == {run.name for run in tuning.runs}
    assert numbers["tied"].isna().sum() == 2


def test_a_repeated_sweep_is_said_to_differ_in_nothing(full):
    assert compared(full, swept(table(), criterion="gini")).contrast.sentence.lead == "Nothing differs."
