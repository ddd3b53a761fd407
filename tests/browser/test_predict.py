import pandas as pd
import pytest
from playwright.sync_api import expect

import forestlab as fl
from tests.browser.steps import DRAWN, press, query, upload, visit
from tests.dashboard.samples import table

pytestmark = pytest.mark.slow
DROP = """(text) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([text], "dropped.csv"));
    document.querySelector("h1").dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""


def predicted(samples, rows):
    return f"{fl.predict(samples.regression, rows, store=samples.folder)['prediction'].iloc[0]:,.0f}"


def test_a_file_is_scored_downloaded_and_one_of_its_rows_is_changed(page, site, samples, tmp_path):
    rows = table("regression", 70).drop(columns="outcome")
    rows.to_excel(tmp_path / "next month.xlsx", index=False)
    visit(page, f"{site}/predict?runs={samples.regression}")
    upload(page, tmp_path / "next month.xlsx", "Drop a file of rows")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download with reasons").click()
    assert list(pd.read_csv(download.value.path(), encoding="utf-8-sig"))[3:7] == [
        "prediction",
        "lower",
        "upper",
        "base",
    ]

    press(page, "Next")
    press(page, "Start from row 62")
    value, row = page.locator(".fl-value").first, rows.iloc[[61]]
    expect(page.locator("#card-waterfall")).to_contain_text("The reasons for row 62")
    expect(value).to_have_text(predicted(samples, row))
    size = page.get_by_label("size", exact=True)
    size.fill("")
    size.press_sequentially("13.25")
    page.get_by_label("colour", exact=True).select_option("red")
    expect(value).to_have_text(predicted(samples, row.assign(size=13.25, colour="red")))
    expect(page.locator("#card-waterfall .ytick").filter(has_text="size = 13.25")).to_be_visible()
    page.get_by_label("Slide size").fill("7")
    expect(size).to_have_value("7")
    expect(value).to_have_text(predicted(samples, row.assign(size=7, colour="red")))

    page.reload()
    expect(size).to_have_value("7")
    press(page, "Undo changes")
    expect(size).to_have_value(f"{row['size'].iloc[0]:g}")
    expect(value).to_have_text(predicted(samples, row))


def test_a_file_dropped_anywhere_replaces_the_row_and_a_bad_one_is_told(page, site, samples):
    visit(page, f"{site}/predict?runs={samples.classification}&row=9&x.size=3")
    expect(page.locator("#card-waterfall")).to_contain_text("row 9, as changed")
    page.evaluate(DROP, "size,noise,colour\n12,0,red\n8,1,blue\n")
    expect(page.locator("#card-predictions tbody tr")).to_have_count(2)
    expect(page.get_by_label("size", exact=True)).to_have_value("12")
    assert query(page, "x.size") is None
    page.evaluate(DROP, "size,noise\n12,0\n")
    expect(page.locator(".notice-warning")).to_contain_text("dropped.csv lacks 1 column")


def test_a_mistake_leads_to_its_reasons_and_on_to_its_values(page, site, samples):
    visit(page, f"{site}/verdict?runs={samples.regression}")
    why = page.locator("#card-mistakes .fl-link").nth(1)
    row = why.get_attribute("aria-label").removeprefix("Why ").removesuffix("?")
    why.click()
    page.locator("#card-waterfall").scroll_into_view_if_needed()
    expect(page.locator(f"#card-waterfall {DRAWN}").first).to_be_visible()
    said = page.locator("#card-waterfall .fl-card-lead").text_content()
    page.get_by_role("link", name="Change its values").click()
    expect(page.locator(".what-if")).to_contain_text(f"{row.capitalize()} of prices: a test row")
    expect(page.locator("#card-waterfall .fl-card-lead")).to_have_text(said)
