"""Choosing which rows are held out, and reading forecasts along time."""

import pytest
from playwright.sync_api import expect

from tests.browser.steps import press, settle, upload, visit
from tests.dashboard.samples import visits

pytestmark = pytest.mark.slow


def test_the_form_says_what_it_holds_out_and_takes_another_choice(page, serve, tmp_path):
    visits().to_csv(tmp_path / "visits.csv", index=False)
    visit(page, serve(tmp_path / "store", "--no-mlflow") + "/new")
    upload(page, tmp_path / "visits.csv")
    page.get_by_label("Column to predict").select_option("outcome")
    expect(page.get_by_text("Whole patients will be held out.")).to_be_visible()
    expect(page.locator(".roles tr", has_text="patient_id").locator(".tag")).to_have_text("group")

    way = page.get_by_role("combobox", name="Hold out")
    way.select_option("time")
    expect(page.get_by_text("Choose the time column.")).to_be_visible()
    page.get_by_role("combobox", name="Time column").select_option("size")
    expect(page.get_by_text("The latest rows by size will be held out.")).to_be_visible()
    way.select_option("auto")
    expect(page.get_by_text("Whole patients will be held out.")).to_be_visible()
    press(page, "Start the sweep")
    expect(page.get_by_text("Errors are measured on new patients.")).to_be_visible()

    page.get_by_role("link", name="Rerun as independent rows").click()
    expect(way).to_have_value("independent")
    expect(page.get_by_text("Random rows will be held out.")).to_be_visible()


def test_the_time_chart_has_dates_and_reads_out_all_three_lines(page, site, samples):
    visit(page, f"{site}/verdict?runs={samples.timed}")
    card = page.locator("#card-time")
    card.scroll_into_view_if_needed()
    settle(page)
    expect(card.locator(".xtick").first).to_contain_text("2020")
    card.locator(".nsewdrag").hover(force=True)
    for name in ("Actual", "Predicted", "Last known value"):
        expect(card.locator(".hoverlayer")).to_contain_text(name)
