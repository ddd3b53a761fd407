import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import Ridge
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_predict

import forestlab as fl

pytestmark = pytest.mark.slow


def test_the_split_gives_the_sources_rows(prices, table):
    rows = fl.split(prices)
    assert (len(rows.X_train), len(rows.X_test)) == (400, 100)
    pd.testing.assert_frame_equal(
        rows.X_test.astype({"town": str}), table.loc[rows.X_test.index, rows.X_test.columns], check_names=False
    )
    np.testing.assert_allclose(rows.y_train, table["price"][rows.y_train.index])


def test_probabilities_in_any_spelling_give_one_result(sales):
    rows = fl.split(sales)
    model = HistGradientBoostingClassifier(max_iter=10)
    out_of_fold = cross_val_predict(model, rows.X_train, rows.y_train, cv=rows.folds, method="predict_proba")
    shares = model.fit(rows.X_train, rows.y_train).predict_proba(rows.X_test)
    frame = pd.DataFrame(shares, rows.X_test.index, rows.classes)
    for given in (shares, shares[:, 1], frame.iloc[::-1, ::-1], frame["no"]):
        (run,) = fl.track(given, sweep=sales, out_of_fold=out_of_fold, name="mine").runs
        assert run.metrics["test_auc"] == pytest.approx(roc_auc_score(rows.y_test, shares[:, 1]))
        assert run.metrics["cv_error"] == np.mean((out_of_fold[:, 1] > 0.5) != (rows.y_train == "yes"))
    (labelled,) = fl.track(model.predict(rows.X_test), sweep=sales).runs
    assert labelled.metrics["test_error"] == run.metrics["test_error"] and "test_auc" not in labelled.metrics


def test_a_better_model_enters_the_verdict_and_cannot_be_refitted(prices, table):
    tracked = fl.track(fl.split(prices).y_test + 0.1, sweep=prices, name="Oracle")
    assert tracked.runs[0].metrics["test_error"] == pytest.approx(0.01)
    together = fl.compare(prices, tracked)
    assert together.recommended.run_id == prices.recommended.run_id
    assert together.conclusions.verdict.sentence.startswith("Oracle is better than")
    assert "To use it" not in repr(together) and "Oracle" in str(together.plot("verdict"))
    for attempt in (fl.rerun, fl.export, lambda id: fl.predict(id, table), lambda id: fl.rerun(id, seed=1)):
        with pytest.raises(fl.ForestlabError, match="only the predictions of Oracle"):
            attempt(tracked)


def test_a_blind_sweep_stays_blind(blind):
    rows = fl.split(blind)
    assert rows.X_test.empty and rows.y_test.empty
    with pytest.raises(fl.ForestlabError, match="is blind"):
        fl.track(np.zeros(100), sweep=blind)
    tracked = fl.track(sweep=blind, out_of_fold=rows.y_train.iloc[:300] + 0.1, name="Oracle")
    assert tracked.sweep.blind and not [name for name in tracked.runs[0].metrics if name.startswith("test")]
    assert fl.compare(blind, tracked).conclusions.verdict.sentence.startswith("Oracle is better than")
    with pytest.raises(fl.ForestlabError, match="only the predictions"):
        fl.reveal(tracked)


@pytest.mark.parametrize(
    ("which", "given", "message"),
    [
        ("prices", lambda rows: np.zeros(99), "100 test rows, and there are 99"),
        ("prices", lambda rows: rows.y_train.iloc[:100], "which the sweep's test rows do not"),
        ("prices", lambda rows: rows.y_test.iloc[1:], "1 of 100 have none"),
        ("prices", lambda rows: rows.y_test.iloc[[0] * 100], "more than once"),
        ("prices", lambda rows: np.zeros((100, 2)), "one column"),
        ("prices", lambda rows: np.zeros((100, 2, 2)), "Cannot read"),
        ("prices", lambda rows: ["a"] * 100, "Give numbers"),
        ("prices", lambda rows: rows.y_test * np.inf, "infinite"),
        ("prices", lambda rows: Ridge(), "not a model"),
        ("prices", lambda rows: None, "Give the predictions"),
        ("sales", lambda rows: np.arange(100) % 2, "is no class"),
        ("sales", lambda rows: np.full(100, 1.5), "from 0 to 1"),
        ("sales", lambda rows: np.full((100, 2), 0.9), "add up to 1"),
        ("sales", lambda rows: np.full((100, 4), 0.25), "for each of"),
    ],
)
def test_misaligned_input_is_refused_with_its_cause(which, given, message, request):
    result = request.getfixturevalue(which)
    with pytest.raises(fl.ForestlabError, match=message):
        fl.track(given(fl.split(result)), sweep=result)
