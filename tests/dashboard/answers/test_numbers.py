"""The charts show the stored numbers, and the controls change what they say they do."""

from dataclasses import astuple, replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest, spearmanr
from sklearn import metrics

import forestlab as fl
from forestlab.charts import curves
from forestlab.charts.scope import Scope
from forestlab.conclusions import conclude, enough_trees
from forestlab.conclusions.trees import mean_curves
from forestlab.dashboard.components.blocks import Callout, Headline, Text
from forestlab.kinds import KINDS
from forestlab.store import open_store
from tests.dashboard.answers.samples import Lab, traces

pytestmark = pytest.mark.slow


def lead(lab, name):
    return conclude(list(lab.runs(name).values())).lead_run


def test_mean_curves_agree_with_pandas(lab):
    run = lab.runs("classes")["bagging"]
    by_size = run.table("curves").groupby("trees")["test_error"]
    np.testing.assert_allclose(mean_curves(run)["test_error"], by_size.mean(), rtol=1e-6)
    np.testing.assert_allclose(mean_curves(run)["test_error_sd"], by_size.std(), atol=1e-7)


def test_a_curve_is_the_mean_over_repeats_and_a_tree_is_a_level_line(lab):
    runs, chart = lab.runs("classes"), lab.cards("/trajectories", "classes", errors="oob", spread="none")["curves"]
    bagging, tree = traces(chart, "bagging")[0], traces(chart, "tree")[0]
    np.testing.assert_allclose(bagging["y"], runs["bagging"].table("curves").groupby("trees")["oob_error"].mean(), 1e-6)
    np.testing.assert_allclose(tree["y"], runs["tree"].metrics["test_error"], rtol=1e-6)
    assert (tree["x"][0], tree["x"][-1]) == (1, 60)
    assert (bagging["line"]["color"], tree["line"]["color"]) == (KINDS["bagging"].colour, KINDS["tree"].colour)


def test_single_repeats_are_drawn_with_a_gap_between_them(lab):
    chart = lab.cards("/trajectories", "classes", errors="test", spread="repeats")["curves"]
    drawn = traces(chart, "bagging")[0]["y"].reshape(2, 61)
    stored = lab.runs("classes")["bagging"].table("curves")["test_error"].to_numpy().reshape(2, 60)
    np.testing.assert_allclose(drawn[:, :60], stored, rtol=1e-6)
    assert np.isnan(drawn[:, 60]).all()


def test_low_coverage_is_shaded_as_far_as_it_lasts(lab):
    chart = lab.cards("/trajectories", "classes")["curves"]
    table = chart.data().dropna(subset="oob_error")
    thin = table[table[["oob_coverage", "oob_class_coverage"]].min(axis=1) < 0.99]
    assert 5 < chart.figure["layout"]["shapes"][0]["x1"] == thin["trees"].max() < 20
    assert not lab.cards("/trajectories", "classes", errors="test")["curves"].figure["layout"]["shapes"]


def test_panels_share_their_scale(lab):
    found = lab.cards("/trajectories", "numbers", errors="oob,test,train", layout="errors", axis="log")
    layouts = [found[f"curves-{error}"].figure["layout"] for error in ("oob", "test", "train")]
    assert len({tuple(layout["yaxis"]["range"]) for layout in layouts}) == 1
    assert {layout["xaxis"]["type"] for layout in layouts} == {"log"}


def test_the_tolerance_is_typed_in_points_and_can_ask_for_more_trees(lab):
    strict = enough_trees(lead(lab, "classes"), 0.0002)
    assert lab.blocks(Headline, "/trajectories", "classes", tolerance=0.02)[0].sentence == strict.sentence
    chart = lab.cards("/trajectories", "classes", tolerance=0.02)["enough-trees"]
    assert chart.figure["layout"]["xaxis"]["range"][1] > strict.enough > 60
    offer = lab.blocks(Callout, "/trajectories", "classes", tolerance=0.02)[0].link[1]
    assert int(offer.rpartition("trees=")[2]) >= strict.enough


def test_long_curves_are_thinned_but_keep_their_ends(lab, monkeypatch):
    trees = np.arange(1, 100_001)
    table = pd.DataFrame({"trees": trees, **dict.fromkeys(curves.ERRORS, np.nan), "test_error": 1 / trees})
    monkeypatch.setattr(curves, "mean_curves", lambda _: table)
    runs = [replace(lab.runs("classes")["bagging"], run_id=f"{k:08}") for k in range(50)]
    figure = curves.curves_chart(Scope(conclude(runs)), runs, ["test"]).figure
    assert sum(len(trace["x"]) for trace in figure["data"]) <= curves.POINT_BUDGET
    assert {(trace["x"][0], trace["x"][-1]) for trace in figure["data"]} == {(1, 100_000)}


def test_error_against_m_marks_the_textbook_values_and_the_tied_set(lab):
    runs = lab.runs("classes")
    figure = lab.cards("/tuning", "classes")["error-by-m"].figure
    layout, (points, ring) = figure["layout"], figure["data"][-2:]
    marks = {note["text"]: shape["x0"] for note, shape in zip(layout["annotations"], layout["shapes"], strict=True)}
    assert marks == {"√p": 5, "p/3": 10, "p": 30}
    assert points["x"] == [1, 5, 15, 30]
    assert points["y"][-1] == runs["bagging"].metrics["oob_error"]
    found = conclude(list(runs.values()))
    assert [
        m for m, symbol in zip(points["x"], points["marker"]["symbol"], strict=True) if symbol == "circle"
    ] == found.tied_m
    assert ring["x"] == [found.recommended_run.settings.m]


def test_the_heat_map_ends_on_each_runs_error(lab):
    table = lab.cards("/tuning", "classes", heat="test")["trees-by-m"].data().set_index("run")
    assert table[60].to_dict() == pytest.approx(
        {name: lab.runs("classes")[name].metrics["test_error"] for name in table.index}
    )


def test_another_swept_setting_gets_its_own_chart(lab):
    figure = lab.cards("/tuning", "blind")["error-by-max_depth"].figure
    assert figure["layout"]["xaxis"]["ticktext"] == ["2", "none"]


def mean_importances(run, method):
    table = run.table("importances")
    return table[table["method"] == method].groupby("feature", observed=True)["value"].mean()


def test_bars_show_the_top_k_and_search_looks_at_all_features(lab):
    run = lab.runs("classes")["bagging"]
    values, key = mean_importances(run, "mdi"), f"importance-mdi-{run.run_id[:8]}"
    chosen = {"run": run.run_id[:8], "method": "mdi", "top": 3}
    np.testing.assert_allclose(
        lab.cards("/features", "classes", **chosen)[key].figure["data"][0]["x"], values.nlargest(3), 1e-5
    )
    rows = lab.cards("/features", "classes", **chosen, search=" SYMM")["features"].rows
    assert [row[0] for row in rows] == list(values.filter(like="symmetry").nlargest(3).index)
    assert "No feature" in lab.blocks(Callout, "/features", "classes", search="(")[0].text


def test_an_exact_name_is_found_among_stronger_features_that_contain_it(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 3)), columns=["x10", "x11", "x1"])
    sweep = fl.sweep(frame.assign(y=frame["x10"] + frame["x11"]), "y", store=tmp_path, trees=20, jobs=1)
    lab = Lab(str(tmp_path), open_store(tmp_path), {"own": sweep.sweep_id})
    assert lab.cards("/features", "own", search="X1", top=1)["features"].rows[0][0] == "x1"


def test_rank_flow_and_agreement(lab):
    runs, found = lab.runs("classes"), lab.cards("/features", "classes")
    one, other = (mean_importances(runs[name], "oob_permutation") for name in ("forest m=1", "bagging"))
    flow = found["rank-flow"].data().query("ranking == 'bagging'").set_index("feature")["rank"]
    assert flow.to_dict() == other.rank(ascending=False, method="min")[flow.index].to_dict()
    matrix = found["rank-correlation"].data().set_index("ranking")
    assert matrix.loc["forest m=1", "bagging"] == pytest.approx(spearmanr(one, other).statistic)


def test_confusion_and_roc_agree_with_scikit_learn(lab):
    run = lab.runs("classes")["bagging"]
    rows = run.table("predictions").query("part == 'test'")
    found = lab.cards("/verdict", "classes", run=run.run_id[:8])
    costly, first = lab.cards("/verdict", "classes", run=run.run_id[:8], cost_ratio=9), rows.query("repeat == 0")
    threshold = costly["costs"].figure["layout"]["annotations"][0]["x"]
    at_threshold = np.where(first["p_malignant"] >= threshold, "malignant", "benign")
    assert "costs" not in found and (at_threshold != first["prediction"]).any()
    for cards, called in ((found, first["prediction"]), (costly, at_threshold)):
        counts = metrics.confusion_matrix(first["truth"], called, labels=["malignant", "benign"])
        np.testing.assert_allclose(np.array(cards["confusion"].figure["data"][0]["text"], dtype=float), counts)
    curve = traces(found["roc"], "bagging")[0]
    area = metrics.roc_auc_score(rows["truth"] == "malignant", rows["p_malignant"])
    assert np.trapezoid(curve["y"], curve["x"]) == pytest.approx(area, abs=1e-4)


def test_a_dearer_miss_lowers_the_threshold(lab):
    def threshold(cost):
        return lab.cards("/verdict", "classes", cost_ratio=cost)["costs"].figure["layout"]["annotations"][0]["x"]

    assert threshold(20) < threshold(1) < threshold(0.05)
    assert "20 false alarms" in lab.blocks(Text, "/verdict", "classes", cost_ratio=20)[0].text
    assert "costs" not in lab.cards("/verdict", "many")


def test_many_classes_are_cut_down_on_screen_but_not_in_the_download(lab):
    chart = lab.cards("/verdict", "many")["confusion"]
    assert chart.figure["data"][0]["z"].shape == (40, 40)
    assert chart.data().shape == (45, 46)


def test_regression_shows_predictions_in_the_targets_units(lab):
    rows = lead(lab, "numbers").table("predictions").query("part == 'test' and repeat == 0")
    cloud = lab.cards("/verdict", "numbers")["predicted-and-actual"].figure["data"][0]
    np.testing.assert_array_equal([cloud["x"], cloud["y"]], [rows["prediction"], rows["truth"]])


def test_the_coverage_table_counts_the_intervals_that_predict_gives(lab):
    run, table = lead(lab, "numbers"), lab.cards("/verdict", "numbers")["coverage"]
    rows, found = fl.split(run, store=lab.store), table.data().set_index("level")
    assert [row[0] for row in table.rows] == ["50%", "80%", "90%", "95%"]
    for (level, own), (_, held, worst, width) in zip(found.iterrows(), table.rows, strict=True):
        given = fl.predict(run, rows.X_test, interval=level, store=lab.store, jobs=1)
        truth = np.asarray(rows.y_test)
        inside = pd.Series((given["lower"].to_numpy() <= truth) & (truth <= given["upper"].to_numpy()))
        quarters = np.argsort(np.argsort(given["prediction"].to_numpy(), kind="stable")) * 4 // len(truth)
        low, high = binomtest(inside.sum(), len(truth)).proportion_ci(method="wilson")
        assert (own["coverage"], own["low"], own["high"]) == pytest.approx((inside.mean(), low, high))
        assert astuple(held)[:2] == (f"{inside.mean():.1%}", f"{low:.1%} to {high:.1%}")
        assert worst == f"{inside.groupby(quarters).mean().min():.1%}"
        assert float(width) == pytest.approx((given["upper"] - given["lower"]).mean(), rel=0.005)
    assert "coverage" not in lab.cards("/verdict", "classes")


def test_runs_on_different_splits_get_no_paired_verdict(lab):
    rows = lab.cards("/verdict", "classes,short")["pairs"].rows
    unpaired = [row for row in rows if row[1].text == "not paired"]
    assert unpaired and all("different splits" in row[3] for row in unpaired)


def test_a_blind_sweep_offers_reveal_and_then_links_to_its_results(tmp_path):
    lab = Lab.build(tmp_path / "store", ["blind"])
    assert "held-out rows" in lab.cards("/verdict", "blind", rows="test")["intervals"].title
    button = lab.blocks(Callout, "/verdict", "blind")[0].button
    assert button.order == "reveal"
    revealed = fl.reveal(button.arguments["id"], store=lab.folder, jobs=1)
    assert revealed.sweep_id[:8] in lab.blocks(Callout, "/verdict", "blind")[0].link[1]
    lab.ids["revealed"] = revealed.sweep_id
    assert lead(lab, "blind").name in lab.blocks(Callout, "/verdict", "revealed")[0].text


def test_a_refit_uses_the_features_shown_and_then_tells_its_cost(tmp_path):
    lab = Lab.build(tmp_path / "store", ["numbers"])
    shown = [row[0] for row in lab.cards("/features", "numbers", top=3)["features"].rows]
    arguments = lab.blocks(Callout, "/features", "numbers", top=3)[0].button.arguments
    refit = fl.rerun(arguments["id"], top_features=arguments["top_features"], store=lab.folder, jobs=1)
    assert set(refit.sweep.details.features) == set(shown)
    lab.ids["refit"] = refit.sweep_id
    cost = lab.blocks(Callout, "/features", "refit")[0]
    assert cost.title == "What do fewer features cost?" and "test RMSE" in cost.text
