"""A screen says only what is so, also after the store has changed behind it. Each test has sweeps of its own."""

import csv
import os
import re

import pytest
from playwright.sync_api import expect

import forestlab as fl
from forestlab.store import open_store
from forestlab.wording import percent
from tests.browser.steps import DRAWN, cell, download, fits, go, press, query, tick, visit
from tests.dashboard.driving import serving
from tests.dashboard.samples import QUICK, table

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def store(samples, tmp_path_factory):
    return samples.copy(tmp_path_factory.mktemp("changing") / "store")


@pytest.fixture(scope="module")
def url(browser, store):
    with serving(store.location, "--no-mlflow") as served:
        yield served.url


@pytest.fixture(scope="module")
def mlflow(store):
    from mlflow import MlflowClient

    return MlflowClient(store.address.uri)


def forgive_failed_requests(problems):
    problems[:] = [problem for problem in problems if "Failed to load resource" not in problem]


def test_the_run_page_of_a_weighted_tree_on_a_marked_table(page, url, store):
    rows = table("regression", 300)
    rows = rows.assign(outcome=(rows["outcome"] > 1530).map({True: "dear", False: "cheap"}), spare=1.5)
    rows.loc[:39, "spare"] = -200
    options = {"models": "tree", "max_depth": 1, "class_weight": "balanced", "na": "-200", "drop": "spare"}
    result = fl.sweep(rows, "outcome", store=store, ccp_alpha=0, test_size=0, repeats=1, jobs=1, **options)
    visit(page, f"{url}/run?runs={result.sweep_id}")

    threshold = result.table("nodes")["threshold"][0]
    above = rows["outcome"][rows["size"] > threshold]
    assert (above == "dear").mean() < 0.5
    expect(page.locator(".node").last).to_contain_text(f"→ dear {(above == 'dear').mean():.0%} of {len(above)} rows")
    expect(page.locator("#card-rules tr").last).to_contain_text(f"{(above == 'dear').mean():.0%}")
    expect(page.locator("#page")).to_contain_text("Missing marks: -200.")
    expect(page.locator("#card-columns tr", has_text="spare").locator("td").last).to_have_text("40")
    for address in ("/run?runs=", "/?runs=", "/new?data=stored:"):
        visit(page, url + address + result.sweep_id)
        expect(page.locator("#page")).to_contain_text("The classes are imbalanced")
        expect(page.locator("#page")).not_to_contain_text(re.compile("try weighting|Add balanced"))


def test_a_note_keeps_its_lines_and_looks_saved_only_if_it_is(page, url, store, mlflow, samples, problems):
    mlflow.set_tag(samples.plane, "mlflow.note.content", "first\n\nsecond")
    visit(page, f"{url}/runs")
    note = cell(page, "sweeps", samples.plane, "note")
    expect(note).to_have_text("first second")
    page.route("**/note", lambda route: route.abort(), times=1)
    note.click()
    for key in ("Control+End", "Shift+Enter", "3", "Enter"):
        page.locator(".ag-large-text textarea").press(key)
    expect(page.locator("#toast")).to_contain_text("The note was not saved. The server does not answer.")
    expect(note).to_have_text("first second")
    press(page, "Try again")
    expect(note).to_have_text("first second 3")
    assert store.find(samples.plane).note == "first\n\nsecond\n3"
    forgive_failed_requests(problems)


def test_deleting_restoring_and_renaming_reach_every_screen(page, url, store, mlflow, samples):
    sweep_id = samples.classification
    best = fl.show(sweep_id, store=store).recommended
    visit(page, f"{url}/runs?runs={sweep_id}")
    cell(page, "runs", best.run_id, "deleted").get_by_role("button").click()
    expect(cell(page, "sweeps", sweep_id, "runs")).to_have_text("3")
    next_best = fl.show(sweep_id, store=open_store(store.location)).recommended
    assert next_best.metrics["oob_error"] != best.metrics["oob_error"]
    expect(cell(page, "sweeps", sweep_id, "oob_error")).to_have_text(percent(next_best.metrics["oob_error"]))
    expect(cell(page, "sweeps", samples.interrupted, "runs")).to_have_text(str(len(store.runs([samples.interrupted]))))

    go(page, "Overview")
    expect(page.locator(".sweep-list [aria-current]")).to_contain_text("3 runs")
    mlflow.update_run(sweep_id, name="autumn")
    expect(page.locator("#open-picker")).to_have_text("autumn3 runs")
    mlflow.update_run(next_best.run_id, name="favourite")
    expect(page.locator("#page")).to_contain_text("favourite")
    store.delete(sweep_id)
    expect(page.locator("#page")).to_contain_text("Not in this store, or deleted")
    mlflow.restore_run(sweep_id)
    expect(page.locator("#open-picker")).to_have_text("autumn3 runs")

    visit(page, f"{url}/run?runs={samples.regression}&run={best.run_id}")
    expect(page.locator(".run-bar .actions > *")).to_have_text(["Restore"])
    press(page, "Restore")
    expect(page.get_by_role("button", name="Rerun")).to_be_visible()


def test_a_revealed_sweep_leads_to_its_test_results(page, url, store, samples):
    visit(page, f"{url}/verdict?runs={samples.blind}")
    expect(page.get_by_role("button", name="Reveal")).to_have_count(2)
    revealed = fl.reveal(samples.blind, store=store, jobs=1)
    expect(page.get_by_role("button", name="Reveal")).to_have_count(0)
    page.locator(".selection").get_by_role("link", name="See the test results").click()
    assert query(page, "runs") == revealed.sweep_id[:8]


def test_a_sweep_whose_terminal_was_closed_reads_as_interrupted(page, url, store):
    reader, terminal = os.pipe()
    os.close(reader)

    def show(progress):
        if progress.sweep_id:
            os.write(terminal, b".")

    with pytest.raises(BrokenPipeError):
        fl.sweep(table("regression"), "outcome", store=store, progress=show, **QUICK)
    os.close(terminal)
    visit(page, f"{url}/?runs={store.sweeps()[0].sweep_id}")
    expect(page.locator(".selection")).to_contain_text("interrupted")
    expect(page.get_by_role("button", name="Resume")).to_be_visible()
    expect(page.locator("#main")).not_to_contain_text("BrokenPipe")


def test_the_report_is_not_filtered_by_the_search(page, site, samples, tmp_path):
    visit(page, f"{site}/features?runs={samples.classification}&search=colour")
    expect(page.locator("#card-features td:first-child")).to_have_text(["colour"])
    with page.expect_download() as saved:
        press(page, "Report")
    saved.value.save_as(tmp_path / "report.html")
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator("#card-features td:first-child, #card-features-1 td:first-child")).to_have_count(3)


def test_typed_numbers_are_the_ones_in_use_and_stay_with_their_sweep(page, site, samples):
    visit(page, f"{site}/trajectories?runs={samples.classification}")
    box, answer = page.get_by_label("Tolerance"), page.locator(".fl-sentence")
    box.fill("3")
    expect(answer).to_contain_text("3 points")
    box.fill("500")
    expect(page.get_by_text("Not used: give a number from 0.0001 to 100.")).to_be_visible()
    box.blur()
    expect(box).to_have_value("100")
    expect(answer).to_contain_text("100 points")
    go(page, "Overview")
    page.locator("#card-overview-trajectories-1").get_by_role("link").click()
    expect(box).to_have_value("100")
    assert "tolerance" not in page.locator(".new-sweep").get_attribute("href")
    visit(page, f"{site}/features?runs={samples.classification}&top=-4")
    expect(page.get_by_role("spinbutton", name="Top")).to_have_value("1")

    visit(page, f"{site}/verdict?runs={samples.classification}&cost_ratio=50")
    page.locator("#open-picker").click()
    page.get_by_role("button", name="Only plane").click()
    expect(page.get_by_label("False alarms that one missed")).to_have_value("")
    assert query(page, "cost_ratio") is None


def test_errors_by_a_chosen_column(page, site, samples):
    visit(page, f"{site}/verdict?runs={samples.classification}")
    page.get_by_label("Errors by").select_option("colour")
    found = fl.show(samples.classification, store=samples.folder, by="colour").subgroups
    expect(page.locator("#card-subgroup-table td:first-child")).to_have_text(list(found["subgroup"]))
    expect(page.locator("#card-subgroup-table td:nth-child(3)")).to_have_text(list(map(str, found["rows"])))
    page.locator("#card-subgroups").scroll_into_view_if_needed()
    expect(page.locator("#card-subgroups .ytick")).to_have_count(3)
    page.reload()
    expect(page.get_by_label("Errors by")).to_have_value("colour")


def test_nothing_is_off_the_edge_of_a_laptop_or_illegible_on_a_phone(page, url, store):
    rows = table("regression", 380)
    rows["outcome"] = [f"disease number {rank // 20:02}" for rank in rows["outcome"].argsort().argsort()]
    options = QUICK | {"m": "1,2", "min_samples_leaf": 3, "max_depth": 12, "class_weight": "balanced"}
    result = fl.sweep(rows, "outcome", store=store, name="a sweep with rather a long name", **options)
    page.set_viewport_size({"width": 1280, "height": 900})
    visit(page, f"{url}/runs?runs={result.sweep_id}")
    for grid, item_id in (("sweeps", result.sweep_id), ("runs", result.runs[0].run_id)):
        expect(cell(page, grid, item_id, "deleted").get_by_role("button")).to_be_in_viewport(ratio=1)
    go(page, "Verdict")
    assert fits(page.locator("#card-pairs .fl-scroll"))

    matrix = page.locator("#card-confusion")
    matrix.scroll_into_view_if_needed()
    expect(matrix.locator(".xtick")).to_have_count(19)
    counts = download(page, "confusion")
    counts = counts.set_index(counts.columns[0])
    assert sum(map(int, filter(None, matrix.locator(".heatmap-label").all_text_contents()))) == counts.sum(axis=None)
    expect(matrix.locator(".fl-instead")).to_be_hidden()

    page.set_viewport_size({"width": 390, "height": 900})
    expect(matrix.locator(".fl-pan")).to_be_hidden()
    expect(matrix.locator("dt:visible")).to_have_count(19)
    for line in matrix.locator(".fl-instead > div").all_inner_texts():
        name, right, *taken = line.splitlines()
        row = counts.loc[name]
        assert right == f"{row[name]} of {row.sum()} right"
        assert all(f"{other} ({rows})" in taken[0] for other, rows in row.drop(name).items() if rows)
    curve = page.locator("#card-roc")
    curve.scroll_into_view_if_needed()
    curve.locator(DRAWN).first.hover(force=True)
    expect(curve.locator(".modebar")).to_be_hidden()
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_runs_keeps_its_sort_filter_and_ticks(page, url, store, samples):
    _, _, *forests = runs = store.runs([samples.regression])
    visit(page, f"{url}/runs?runs={samples.regression}")
    header, names = page.locator("#runs-grid .ag-header-cell[col-id=name]"), page.locator("#runs-grid .ag-cell a")
    header.click()
    header.click()
    header.locator(".ag-header-cell-filter-button").click()
    page.get_by_placeholder("Filter...").first.fill("forest")
    expect(page.get_by_text("The filter hides 2 ticked runs, which still count.")).to_be_visible()
    page.keyboard.press("Escape")
    go(page, "Tuning")
    page.go_back()
    expect(names).to_have_count(2)
    expect(page.locator("#runs-grid [row-index='0'] a")).to_have_text(forests[1].name)
    press(page, "Untick them")
    expect(page.get_by_text("2 runs of 1 sweep chosen")).to_be_visible()
    expect(page.locator("#runs-hidden")).to_be_hidden()
    tick(page, "runs", forests[1].run_id).uncheck()
    expect(page.get_by_text("1 run of 1 sweep chosen")).to_be_visible()

    for grid, item_id in (("runs", forests[0].run_id), ("sweeps", samples.regression)):
        cell(page, grid, item_id, "deleted").get_by_role("button").click()
        expect(page.get_by_text("Tick sweeps or runs")).to_be_visible()
        press(page, "Undo")
        expect(page.get_by_text("1 run of 1 sweep chosen")).to_be_visible()
        expect(tick(page, "runs", forests[0].run_id)).to_be_checked()

    visit(page, f"{url}/runs?runs={samples.regression}&filter.runs={{oops")
    with page.expect_download() as saved:
        page.get_by_role("button", name="CSV").last.click()
    with saved.value.path().open(encoding="utf-8-sig") as file:
        assert [row["Run ID"] for row in csv.DictReader(file)] == [run.run_id for run in runs]
