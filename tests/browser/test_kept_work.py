"""What a visitor has begun is neither lost nor done twice."""

import re
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from forestlab.store import open_store
from forestlab.studies import STUDIES
from tests.browser.steps import drop, newest_job, press, query, upload, visit
from tests.dashboard.driving import serving, wait_for
from tests.dashboard.samples import series

pytestmark = pytest.mark.slow
LONG = "/new?data=builtin:digits&models=forest&m=1..60&trees=5000"


def test_a_waiting_sweep_is_started_once_and_leaves_the_next_form_alone(page, serve, tmp_path):
    url = serve(tmp_path / "store", "--no-mlflow")
    visit(page, url + LONG)
    press(page, "Start the sweep")
    expect(page.locator(".selection")).to_contain_text("running")
    visit(page, f"{url}/new?data=builtin:iris&models=forest&m=1&trees=20&repeats=1")
    for _ in range(2):
        with page.expect_response("**/api/sweeps*"):
            press(page, "Start the sweep")
    page.get_by_role("link", name="Choose another").click()
    page.get_by_role("link", name=re.compile("^wine")).click()
    expect(page.locator(".job")).to_have_count(2)
    page.locator(".job").last.get_by_role("button", name="Cancel").click()
    expect(page.locator("#tray summary")).to_have_text("1 job done, 1 job cancelled")
    assert query(page, "data") == "builtin:wine"
    assert [sweep.name for sweep in open_store(tmp_path / "store").sweeps()] == ["iris", "digits"]


def test_run_all_passes_over_a_lesson_that_was_started_first(page, serve, tmp_path):
    first, second, *_ = STUDIES
    store = open_store(tmp_path)

    def studies():
        return [sweep.study for sweep in reversed(store.sweeps()) if sweep.kind == "study"]

    visit(page, serve(tmp_path, "--no-mlflow") + "/learn")
    page.get_by_role("note").filter(has_text=STUDIES[first]).get_by_role("button", name="Run").click()
    press(page, f"Run all {len(STUDIES)}")
    wait_for(lambda: second in studies())
    newest_job(page).get_by_role("button", name="Cancel").click()
    expect(page.locator("#tray summary")).to_have_text("1 job done, 1 job cancelled")
    assert studies()[:2] == [first, second] and studies().count(first) == 1


def test_the_form_through_unclear_dates_a_test_file_and_a_restart(page, tmp_path, problems):
    rows = series(days=144)
    rows["date"] = [f"{day:02}/{month:02}/2020" for month in range(1, 13) for day in range(1, 13)]
    rows[:120].to_csv(source := tmp_path / "days.csv", index=False)
    start, store = page.get_by_role("button", name="Start the sweep"), open_store(tmp_path / "store")
    with serving(store.location, "--no-mlflow") as first:
        visit(page, f"{first.url}/new")
        upload(page, source)
        page.get_by_label("Column to predict").select_option("outcome")
        expect(page.get_by_role("alert")).to_contain_text("“Day first” in “Dates”")
        expect(page.get_by_role("combobox", name="Dates")).to_be_visible()
        press(page, "Day first")
        expect(page.get_by_role("combobox", name="Dates")).to_have_value("dmy")
        page.get_by_role("combobox", name="Hold out").select_option("time")
        page.get_by_role("combobox", name="Time column").select_option("date")
        expect(page.get_by_text("The latest rows by date will be held out.")).to_be_visible()

        drop(page, page.get_by_role("button", name="Add a test file"), "later.csv", rows[120:].to_csv(index=False))
        expect(page.get_by_text("The test file gives the 24 test rows.")).to_be_visible()
        expect(page.get_by_role("heading", name="days.csv")).to_be_visible()
        expect(page.locator("#page")).not_to_contain_text("will be held out")
        press(page, "Test file: later.csv ✕")
        expect(page.get_by_text("The latest rows by date will be held out.")).to_be_visible()

        # The server dies under a sweep, as when its terminal is closed with no signal sent.
        page.request.post(f"{first.url}/api/sweeps?{urlsplit(LONG).query}", headers={"Origin": first.url})
        wait_for(store.sweeps)
        first.process.kill()
        wait_for(lambda: store.sweeps()[0].status != "running")
        assert (store.sweeps()[0].status, store.sweeps()[0].error) == ("interrupted", None)

    with serving(store.location, "--no-mlflow", "--port", str(urlsplit(first.url).port)):
        expect(page.locator("#page")).to_contain_text("That upload is gone")
        upload(page, source)
        expect(start).to_be_enabled()
        expect(page.get_by_role("combobox", name="Time column")).to_have_value("date")
        page.close()
    problems[:] = [problem for problem in problems if not problem.startswith("console")]  # the failed requests
