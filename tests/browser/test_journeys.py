"""The product from end to end, as an analyst with only a browser would use it."""

import re
import shutil

import pytest
import skops.io
from playwright.sync_api import expect

import forestlab as fl
from forestlab.store import open_store
from tests.browser.steps import DRAWN, cell, go, newest_job, open_job, press, query, settle, tick, upload, visit
from tests.dashboard.samples import QUICK, table

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_upload_sweep_compare_rerun_report(page, serve, tmp_path, task):
    source = tmp_path / "shop.csv"
    table(task).to_csv(source, index=False)
    visit(page, serve(tmp_path / "store", "--no-mlflow"))
    upload(page, source, "Upload a table")
    source.unlink()
    page.get_by_label("Column to predict").select_option("outcome")
    page.get_by_label("Role of noise").select_option("ignored")
    expect(page.get_by_role("heading", name="2 features in use")).to_be_visible()
    page.get_by_label(re.compile("^Trees")).fill("30")
    press(page, "Start the sweep")
    expect(newest_job(page)).to_contain_text("Finished")
    expect(page.get_by_role("heading", name="Predicting outcome in shop.csv")).to_be_visible()
    expect(page.locator("#open-picker")).to_have_text("shop.csv6 runs")

    store = open_store(tmp_path / "store")
    (sweep,) = store.sweeps()
    assert (sweep.task, sweep.details.features, sweep.details.spec["trees"]) == (task, ("size", "colour"), 30)
    for title in ("Trajectories", "Tuning", "Features", "Verdict"):
        go(page, title)
        expect(page.locator(DRAWN).first).to_be_visible()
        assert query(page, "runs") == sweep.sweep_id[:8]

    press(page, "Rerun")
    expect(newest_job(page)).to_contain_text("Rerun shop.csv")
    page.reload()
    open_job(page, "identical")
    expect(page.locator(".selection")).to_contain_text("identical rerun")
    press(page, "+ the original")
    expect(page.locator("#open-picker")).to_have_text("2 sweeps12 runs")

    with page.expect_download() as download:
        press(page, "Report")
    download.value.save_as(tmp_path / "report.html")
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator("body")).to_contain_text("shop.csv")
    page.locator("[data-plot]").first.scroll_into_view_if_needed()
    expect(page.locator(DRAWN).first).to_be_visible()


def test_an_exported_model_is_downloaded_from_the_tray(page, serve, tmp_path):
    rows = table("regression")
    result = fl.sweep(rows, "outcome", store=tmp_path / "store", **QUICK)
    visit(page, serve(tmp_path / "store", "--no-mlflow"))
    press(page, "Export model")
    with page.expect_download() as download:
        newest_job(page).get_by_role("link", name="Download").click()
    assert download.value.suggested_filename == f"forestlab-{result.recommended.run_id[:8]}.zip"
    shutil.unpack_archive(download.value.path(), tmp_path, "zip")
    assert "Predicting outcome" in (tmp_path / "model/card.html").read_text()
    file = tmp_path / "model/model.skops"
    model = skops.io.load(file, trusted=skops.io.get_untrusted_types(file=file))
    assert model.predict(rows) == pytest.approx(fl.predict(result, rows)["prediction"].to_numpy())


def test_from_the_table_through_a_rerun_to_its_curve_in_mlflow(page, serve, samples, tmp_path):
    store = samples.copy(tmp_path / "store")
    *_, first, second = store.runs([samples.regression])
    visit(page, serve(tmp_path / "store") + "/runs")
    press(page, "Clear")
    expect(tick(page, "sweeps", samples.classification)).not_to_be_checked()
    tick(page, "sweeps", samples.regression).check()
    for run in store.runs([samples.regression])[:-2]:
        expect(tick(page, "runs", run.run_id)).to_be_checked()
        tick(page, "runs", run.run_id).uncheck()
    expect(page.get_by_text("2 runs of 1 sweep chosen")).to_be_visible()
    expect(tick(page, "runs", first.run_id)).to_be_checked()
    page.get_by_role("link", name="Compare").click()
    expect(page.locator("#open-picker")).to_contain_text("2 of 4 runs")
    expect(page.locator(".fl-legend").first).to_contain_text(re.compile(f"{first.name}.*{second.name}", re.S))

    press(page, "Rerun")
    open_job(page, "identical")
    go(page, "Runs")
    again = store.runs([store.sweeps()[0].sweep_id])[-1]
    assert again.sweep.rerun_of == samples.regression
    with page.expect_popup() as opened:
        cell(page, "runs", again.run_id, "mlflow").get_by_role("link").click()
    mlflow = opened.value
    expect(mlflow).to_have_url(re.compile(f"/runs/{again.run_id}"))
    mlflow.get_by_role("tab", name="Model metrics").click()
    mlflow.get_by_role("searchbox").fill("oob_error")
    line = mlflow.locator(".js-plotly-plot .scatterlayer path.js-line").first
    expect(line).to_have_attribute("d", re.compile(r"(L[^L]+){5}"))
    mlflow.get_by_role("tab", name="Artifacts").click()
    mlflow.get_by_text("importances.csv", exact=True).first.click()
    expect(mlflow.get_by_role("cell", name="colour")).to_be_visible()


def test_rerun_with_changes_opens_filled_in_and_keeps_the_lineage(page, serve, samples, tmp_path):
    store = samples.copy(tmp_path / "store")
    visit(page, serve(tmp_path / "store", "--no-mlflow"))
    page.get_by_role("link", name="Rerun with changes").click()
    expect(page.get_by_label(re.compile("^Trees"))).to_have_value("20")
    page.get_by_label("Features per split").fill("7")
    expect(page.get_by_role("button", name="Start the sweep")).to_be_disabled()
    page.get_by_label("Features per split").fill("1")
    expect(page.locator(".launch")).to_contain_text("3 runs")
    press(page, "Start the sweep")
    expect(newest_job(page)).to_contain_text("Finished")
    assert (store.sweeps()[0].rerun_of, store.sweeps()[0].details.spec["m"]) == (samples.classification, ["1"])
    go(page, "Run")
    expect(page.locator(".sweep-list code")).to_have_text([samples.classification[:8], query(page, "runs")])


def test_reveal_and_resume(page, serve, samples, tmp_path):
    samples.copy(tmp_path / "store")
    url = serve(tmp_path / "store", "--no-mlflow")
    visit(page, f"{url}/?runs={samples.interrupted}")
    press(page, "Resume")
    expect(newest_job(page)).to_contain_text("Finished")
    expect(page.locator("#open-picker")).to_have_text("cut5 runs")
    visit(page, f"{url}/?runs={samples.blind}")
    press(page, "Reveal")
    expect(newest_job(page)).to_contain_text("Reveal blind")
    open_job(page, "Finished")
    expect(page.get_by_text("What was recommended blind?")).to_be_visible()


def test_a_job_shows_its_progress_and_can_be_cancelled(page, serve, tmp_path):
    visit(page, serve(tmp_path / "store", "--no-mlflow") + "/new?data=builtin:digits&m=1..60&trees=5000")
    press(page, "Start the sweep")
    expect(newest_job(page)).to_contain_text(re.compile(r"of [\d,]+ trees"))
    expect(page.locator(".selection")).to_contain_text("running")
    press(page, "Cancel")
    expect(newest_job(page)).to_contain_text("Cancelled")
    expect(page.get_by_role("button", name="Resume")).to_be_visible()
    press(page, "Dismiss")
    expect(page.locator("#tray")).to_be_hidden()


def test_sweeps_from_elsewhere_appear_without_a_reload_and_leave_the_selection_alone(page, serve, tmp_path):
    visit(page, serve(tmp_path / "store", "--no-mlflow"))
    for name in ("first", "second"):
        fl.sweep(table("regression"), "outcome", store=tmp_path / "store", name=name, **QUICK | {"models": "forest"})
        expect(page.locator(".sweep-list")).to_contain_text(name)
    settle(page)
    expect(page.locator("#open-picker")).to_contain_text("first")
