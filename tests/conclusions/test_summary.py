import gc
import json
import re
import subprocess
import sys
import weakref
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import forestlab as fl
from benchmarks.harness import fit_runs
from forestlab.conclusions import class_table, conclude, residuals, roc_curve
from forestlab.conclusions.features import agreement
from forestlab.data.loading import load
from forestlab.errors import ForestlabError
from forestlab.profile import ReadOptions
from forestlab.store import open_store
from tests.conclusions.made import with_sweep, with_tables

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def everything(runs):
    """Ask for every record, table and sentence, and check that each can be shown."""
    found = conclude(runs, costs=3)
    records = [*found.trees.values(), *found.tuning.values(), found.features, found.verdict, found.threshold]
    assert all(isinstance(record.table, pd.DataFrame) for record in records if record)
    ranked = found.features.rankings
    records += [agreement(ranked, range(len(ranked)), 10), *found.verdict.pairs]
    for run in runs:
        for part in ("oob", "test"):
            records.append(residuals(run, part))
            assert len(roc_curve(run, part)) <= 200
            assert len(class_table(run, part)) <= 3
    metrics = found.verdict.metrics.dropna(subset=["low", "high"])
    assert ((metrics.low <= metrics.value + 1e-9) & (metrics.value <= metrics.high + 1e-9)).all()
    for sentence in [*found.sentences(), *(record.sentence for record in records if record)]:
        assert sentence.endswith(".")
        assert not re.search(r"\b(nan|inf|None)\b|–|  ", sentence), sentence
    return json.loads(json.dumps(found.to_json(), allow_nan=False))


def choices(runs):
    found = conclude(runs, costs=5)
    chosen = {key: value for key, value in found.to_json().items() if key not in ("answers", "comparisons")}
    return chosen, [run.name for run in found.verdict.runs], [one.enough for one in found.trees.values()]


def test_the_four_questions(cancer_runs, forest):
    found = conclude(cancer_runs)
    questions = ["How many trees?", "Which m?", "Which features?", "Which features are needed?"]
    assert [answer.question for answer in found.details] == ["How good is it?", *questions, "Is the difference real?"]
    document = everything(cancer_runs)
    assert (document["recommended_run_id"], len(document["top_features"])) == (forest.run_id, 10)
    assert 5 in document["tied_m"]


def test_scrambled_test_results_change_no_choice(cancer):
    runs = fit_runs(cancer, m="1,5,10", max_depth="2,none", trees=30, repeats=2, test_permutation=True)
    random = np.random.default_rng(0)

    def scrambled(run):
        predictions, importances = run.table("predictions").copy(), run.table("importances").copy()
        test, tested = predictions.part == "test", importances.method == "test_permutation"
        for column in ("truth", "prediction", "p_malignant", "p_benign"):
            predictions.loc[test, column] = random.permutation(predictions.loc[test, column].to_numpy())
        importances.loc[tested, "value"] = random.random(tested.sum())
        curves = run.table("curves").assign(test_error=lambda frame: random.random(len(frame)))
        metrics = {
            key: random.random() if key.startswith(("test_", "similarity")) else v for key, v in run.metrics.items()
        }
        return replace(
            with_tables(run, predictions=predictions, importances=importances, curves=curves), metrics=metrics
        )

    changed = [scrambled(run) for run in runs]
    assert choices(changed) == choices(runs)
    assert conclude(changed).verdict.sentence != conclude(runs).verdict.sentence


@pytest.mark.parametrize("data", ["iris", "moons", "diabetes"])
@pytest.mark.parametrize(
    "options",
    [
        {"blind": True},
        {"models": "forest", "m": 1},
        {"models": "tree"},
        {"models": "tree", "blind": True},
        {"repeats": 1},
        {"trees": 1},
        {"trees": 3},
        {"test_size": 0},
        {"resplit": True},
        {"resplit": True, "blind": True},
        {"replace": False, "max_samples": 0.99},
        {"engine": "sklearn", "models": "bagging"},
    ],
    ids=str,
)
@pytest.mark.slow
def test_every_kind_of_sweep_gets_answers(data, options):
    runs = fit_runs(load(data), **({"trees": 20, "repeats": 2, "m": None if "models" in options else 1} | options))
    assert len([one for one in everything(runs)["answers"] if one["topic"] != "intervals"]) == 7


@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.parametrize("rows", [12, 200])
def test_a_perfect_fit(task, rows):
    frame = pd.DataFrame({"x": np.arange(rows) % 2 * 3.0, "z": np.arange(rows) % 2 * 5.0, "y": np.arange(rows) % 2})
    runs = fit_runs(load(frame, target="y", options=ReadOptions(task=task)), trees=20)
    assert not any(pair["different"] for pair in everything(runs)["comparisons"])


@pytest.mark.parametrize("lost", ["curves", "importances", "predictions"])
def test_a_lost_table_costs_only_its_own_answers(cancer_runs, lost):
    document = everything([with_tables(run, **{lost: None}) for run in cancer_runs])
    kept = {
        "curves": document["enough_trees"],
        "importances": document["top_features"],
        "predictions": document["tied_m"],
    }
    assert [name for name, answer in kept.items() if not answer] == [lost]


def test_ensembles_with_no_oob_figures(cancer_runs):
    runs = [replace(run, metrics={k: v for k, v in run.metrics.items() if "oob" not in k}) for run in cancer_runs]
    document = everything(runs)
    assert (document["recommended_run_id"], document["tied_m"], document["enough_trees"]) == (None, [], None)
    assert all(pair["p"] is not None for pair in document["comparisons"])


def test_unrelated_sweeps_together(cancer_runs, diabetes_runs, forest):
    document = everything([*diabetes_runs, *cancer_runs])
    assert document["recommended_run_id"] == forest.run_id
    assert {pair["reason"] for pair in document["comparisons"]} == {None, "they predict different targets"}


def test_no_runs():
    assert everything([])["recommended_run_id"] is None


def test_lost_details_are_a_refusal(cancer_runs):
    def lost():
        raise ForestlabError("The details are lost.")

    with pytest.raises(ForestlabError, match="details are lost"):
        conclude(with_sweep(cancer_runs, load_details=lost)).sentences()


def test_tables_are_read_once_and_runs_are_not_kept_alive(forest):
    reads = []
    run = replace(forest, table=lambda name: reads.append(name) or forest.table(name))
    found = conclude([run])
    assert not reads
    found.to_json()
    before = len(reads)
    conclude([run], tolerance=0.02).to_json()
    assert len(reads) == before
    alive = weakref.ref(run)
    del run, found
    gc.collect()
    assert alive() is None


def test_stored_runs_give_the_same_answers(tmp_path):
    options = {"models": "tree,bagging,forest,linear,boosting", "m": "1,2", "trees": 30, "repeats": 2}
    result = fl.sweep("wine", store=tmp_path / "store", **options)
    stored = open_store(tmp_path / "store").runs([result.sweep_id])
    found, fresh = (
        {each.question: each.sentence for each in conclude(runs).details}
        for runs in (stored, fit_runs(load("wine"), **options))
    )
    for question in ("How good is it?", "Which features are needed?", "Is the difference real?"):
        assert found.pop(question) != fresh.pop(question)  # only a sweep refits, and cross-validates
    assert found.pop("In which direction?").startswith("The probability of cultivar")
    assert found == fresh


@pytest.mark.slow
def test_the_import_is_light():
    heavy = "{'scipy.stats', 'sklearn', 'numba', 'mlflow'}"
    code = f"import sys, forestlab.conclusions; sys.exit(len({heavy} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def cross_validated(run):
    """The same numbers, as if folds and not bags had held the training rows out."""
    predictions = run.table("predictions").copy()
    predictions["part"] = predictions["part"].astype(str).replace("oob", "cv")
    metrics = {name.replace("oob_", "cv_"): value for name, value in run.metrics.items()}
    return replace(with_tables(run, predictions=predictions), metrics=metrics)


@pytest.mark.parametrize("blind", [False, True])
def test_cross_validated_predictions_give_the_conclusions_that_oob_ones_do(cancer, blind):
    runs = fit_runs(cancer, models="bagging,forest", m="1,5", trees=30, blind=blind)
    by_bags, by_folds = (conclude(own, costs=5) for own in (runs, [cross_validated(run) for run in runs]))
    assert by_folds.recommended_run_id == by_bags.recommended_run_id is not None
    assert by_folds.tuning["m"].p_values == by_bags.tuning["m"].p_values
    assert by_folds.threshold.threshold == by_bags.threshold.threshold
    assert [pair.p for pair in by_folds.verdict.pairs] == [pair.p for pair in by_bags.verdict.pairs]
    for folds, bags in zip(by_folds.details, by_bags.details, strict=True):
        if bags.topic in ("m", "verdict", "threshold"):
            said = [sentence.replace("OOB", "cross-validated") for sentence in (bags.sentence, *bags.notes)]
            assert [folds.sentence, *folds.notes] == said


def test_a_whole_sweep_enters_the_verdict_with_its_best_and_a_picked_run_as_itself(cancer_runs):
    assert sorted(run.kind.name for run in conclude(cancer_runs).verdict.runs) == ["bagging", "forest", "tree"]
    forests = cancer_runs[2:]
    assert len(conclude(forests).verdict.runs) == 1
    assert set(conclude(forests, picked=[run.run_id for run in forests]).verdict.runs) == set(forests)
