"""The address, the picker, the keyboard and the run table."""

import csv

import pytest
from playwright.sync_api import expect

from forestlab.store import open_store
from tests.browser.steps import cell, drop, go, press, query, settle, tick, visit
from tests.dashboard.samples import HOSTILE_NOTE

pytestmark = pytest.mark.slow


def test_the_selection_follows_from_page_to_page_and_through_the_history(page, site, samples):
    visit(page, site)
    assert query(page, "runs") == samples.classification[:8]
    page.keyboard.press("s")
    page.get_by_role("dialog").get_by_label("bagging").uncheck()
    page.get_by_label("All runs of prices").check()
    page.keyboard.press("Escape")
    chosen = page.locator("#open-picker")
    expect(chosen).to_have_text("2 sweeps7 runs")
    go(page, "Verdict")
    page.reload()
    expect(chosen).to_have_text("2 sweeps7 runs")
    page.go_back()
    expect(page).to_have_title("Overview · forestlab")
    page.go_back()
    expect(chosen).to_have_text("sales4 runs")


def test_a_control_lives_in_the_address_and_keeps_the_focus(page, site, samples):
    tree = open_store(samples.folder).runs([samples.classification])[0]
    visit(page, f"{site}/run?run={tree.run_id}")
    steps = page.evaluate("history.length")
    page.get_by_role("radio", name="3").focus()
    page.keyboard.press("ArrowLeft")
    expect(page.locator(".tree li li li li")).to_have_count(0)
    page.keyboard.press("ArrowLeft")
    expect(page.locator(".node")).to_have_count(3)
    assert (query(page, "depth"), page.evaluate("history.length")) == ("1", steps + 2)
    page.go_back()
    expect(page.get_by_role("radio", name="2")).to_be_checked()
    expect(page.locator(".tree li li li").first).to_be_visible()


def test_keys_lead_to_the_pages_and_the_theme_is_remembered(page, site):
    visit(page, site)
    page.keyboard.press("Tab")
    expect(page.get_by_role("link", name="Skip to the content")).to_be_focused()
    page.keyboard.press("6")
    expect(page).to_have_title("Trajectories · forestlab")
    press(page, "Switch theme")
    page.reload()
    expect(page.locator("html")).to_have_attribute("data-bs-theme", "dark")


@pytest.mark.parametrize("width", [1440, 390])
def test_the_navigation_asks_the_questions_that_overview_answers(page, site, width):
    page.set_viewport_size({"width": width, "height": 720})
    visit(page, site)
    groups = {
        "Does it predict well?": ["Verdict", "Predict"],
        "What drives it?": ["Features", "Effects"],
        "Which settings?": ["Trajectories", "Tuning"],
    }
    expect(page.locator(".fl-heading h2")).to_have_text(list(groups))
    for question, titles in groups.items():
        expect(page.get_by_role("navigation").get_by_role("group", name=question).get_by_role("link")).to_have_text(
            titles
        )
    visit(page, f"{site}/learn")
    expect(page.locator(".side nav [aria-current]")).to_be_in_viewport()


def test_the_picker_searches_shows_a_partly_chosen_sweep_and_gives_the_focus_back(page, site, samples):
    run = open_store(samples.folder).runs([samples.regression])[0]
    visit(page, f"{site}/?runs={run.run_id}")
    page.locator("#open-picker").click()
    expect(page.get_by_label("All runs of prices")).to_have_js_property("indeterminate", True)
    expect(page.get_by_label("Search sweeps")).to_be_focused()
    page.keyboard.type("sales")
    expect(page.locator(".pick-sweep strong")).to_have_text(["prices", "sales"])
    page.locator(".pick-sweep summary").last.click()
    expect(page.locator(".pick-sweep").last.locator(".pick-runs input")).to_have_count(4)
    press(page, "Done")
    expect(page.get_by_role("dialog")).to_have_count(0)
    expect(page.locator("#open-picker")).to_be_focused()


def test_runs_sort_and_filter_as_numbers(page, site, samples):
    runs = [run for run in open_store(samples.folder).runs([samples.classification]) if "oob_error" in run.metrics]
    worst = max(run.metrics["oob_error"] for run in runs)
    visit(page, f"{site}/runs?runs={samples.classification},{samples.regression}")
    header = page.locator("#runs-grid .ag-header-cell[col-id=oob_error]")
    header.click()
    expect(page.locator("#runs-grid [row-index='2'] [col-id=oob_error]")).to_contain_text(f"{100 * worst:.1f}% ±")
    expect(page.locator("#runs-grid [row-index='7'] [col-id=oob_error]")).to_have_text("–")
    header.locator(".ag-header-cell-filter-button").click()
    page.get_by_role("combobox", name="Filtering operator").click()
    page.get_by_role("option", name="Less than", exact=True).click()
    page.get_by_role("spinbutton").first.fill("100")
    expect(page.locator("#runs-grid .ag-cell[col-id=oob_error]")).to_have_count(len(runs))


def test_notes_deletion_and_undo(page, serve, samples, tmp_path):
    store = samples.copy(tmp_path / "store")
    visit(page, serve(tmp_path / "store", "--no-mlflow") + "/runs")
    cell(page, "sweeps", samples.classification, "note").click()
    page.keyboard.type("worth a second look")
    with page.expect_response("**/note"):
        page.keyboard.press("Enter")
    cell(page, "sweeps", samples.classification, "deleted").get_by_role("button").click()
    expect(tick(page, "sweeps", samples.classification)).to_have_count(0)
    assert store.find(samples.classification).deleted
    press(page, "Undo")
    expect(cell(page, "sweeps", samples.classification, "note")).to_have_text("worth a second look")
    settle(page)
    with page.expect_download() as download:
        page.get_by_role("button", name="CSV").first.click()
    with download.value.path().open(encoding="utf-8-sig") as file:
        assert f"'{HOSTILE_NOTE}" in [row["Note"] for row in csv.DictReader(file)]


def test_a_file_over_the_limit_is_refused_before_it_is_sent(page, serve, tmp_path):
    visit(page, serve(tmp_path / "store", "--no-mlflow", "--upload-limit", "1") + "/new")
    page.locator("#file-chooser").set_input_files({"name": "big.csv", "mimeType": "text/csv", "buffer": b"1\n" * 2**20})
    expect(page.locator("#toast")).to_contain_text("big.csv is over the upload limit of 1 MB")


def test_a_file_can_be_dropped_on_any_page(page, site):
    visit(page, site)
    drop(page, page.locator("main"), "dropped.csv", "height,kind\n1,a\n2,b\n")
    expect(page.get_by_role("columnheader", name="height")).to_be_visible()


def test_a_lost_connection_is_announced_and_recovered_from(page, site, problems):
    visit(page, site)
    page.context.set_offline(True)
    page.keyboard.press("7")
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
    page.context.set_offline(False)
    expect(page).to_have_title("Tuning · forestlab")
    expect(page.locator("#offline")).to_be_hidden()
    problems[:] = [problem for problem in problems if not problem.startswith("console")]  # the failed requests
