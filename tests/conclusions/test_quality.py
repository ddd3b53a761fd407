import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_absolute_error, mean_squared_error

import forestlab as fl
from benchmarks.harness import compare_runs
from forestlab import wording
from forestlab.conclusions import conclude
from forestlab.conclusions.quality import quality
from tests.conclusions.made import scored, with_tables


def rmse(run):
    rows = scored(run, "test")
    return mean_squared_error(rows.truth, rows.prediction) ** 0.5


def test_regression_is_told_in_the_targets_units(regression_forest):
    said, rows = quality(regression_forest), scored(regression_forest, "test")
    miss = mean_absolute_error(rows.truth, rows.prediction)
    assert said.lead == f"Predictions of progression miss by {miss:.1f} on average."
    assert f"the RMSE of {regression_forest.name} is {rmse(regression_forest):.1f}" in said
    assert all(words in said for words in ("more rows like these", "95% interval", "guessing the mean", "R² is"))


def test_a_difference_is_shown_between_rmses_and_tested_on_mses(diabetes_runs, regression_forest):
    tree = diabetes_runs[0]
    (pair,) = compare_runs([regression_forest, tree]).pairs
    assert pair.gap.value == pytest.approx(rmse(regression_forest) - rmse(tree), rel=1e-5)
    assert pair.difference.value == pytest.approx(rmse(regression_forest) ** 2 - rmse(tree) ** 2, rel=1e-5)
    assert f"test RMSE is {-pair.gap.value:.1f} lower" in pair.sentence


def test_every_answer_has_a_short_lead(cancer_runs):
    answers = conclude(cancer_runs, costs=5).to_json()["answers"]
    assert answers[0]["topic"] == "quality"
    for answer in answers:
        assert answer["sentence"].startswith(f"{answer['lead']} ")
        assert len(answer["lead"].split()) <= 14


def test_a_single_tree_and_a_run_without_predictions(cancer_runs, forest):
    assert wording.percent(cancer_runs[0].metrics["test_error"]) in quality(cancer_runs[0]).lead
    assert quality(with_tables(forest, predictions=None)).lead == "This cannot be told."


def sweep(table, tmp_path, **options):
    return fl.sweep(table, "y", store=tmp_path, models="forest", m=2, trees=40, repeats=1, jobs=1, **options)


@pytest.mark.slow
@pytest.mark.parametrize("blind", [False, True])
@pytest.mark.parametrize(
    ("lift", "lead"),
    [(0.2, "The model finds the rare class “yes” better than chance."), (0, "The model is no better than guess")],
)
def test_a_rare_class(tmp_path, lift, lead, blind):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(1500, 4)), columns=list("abcd"))
    table["y"] = np.where(rng.random(1500) < 0.03 + lift * (table.a > 1), "yes", "no")
    result = sweep(table, tmp_path, blind=blind)
    assert result.answers[0].lead.startswith(lead)
    assert not lift or "told from always guessing" not in " ".join(result.conclusions.sentences())
    assert repr(result).index("How good is it?") < repr(result).index("enough trees")


@pytest.mark.slow
def test_along_time_it_is_the_test_rows_against_the_last_known_value(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(300, 3)), columns=list("abc")).assign(day=range(300))
    result = sweep(table.assign(y=3 * table.a + rng.normal(size=300)), tmp_path, time="day")
    said = result.answers[0].sentence
    assert f"(60 test rows), the RMSE of forest m=2 is {wording.number(rmse(result.runs[0]))} " in said
    assert "for repeating the last known value" in said
