"""What a visitor does again and again."""

from urllib.parse import parse_qs, urlsplit

import pandas as pd
from playwright.sync_api import expect

DRAWN = ".js-plotly-plot:not(.dash-graph--pending) .main-svg"
CHARTS_IN_SIGHT_ARE_DRAWN = """(drawn) => [...document.querySelectorAll(".fl-plot")].every((plot) => {
    const box = plot.getBoundingClientRect();
    return !box.width || box.top > innerHeight || box.bottom < 0 || plot.querySelector(drawn);
})"""


def settle(page):
    """Waits for the page, its grids and the charts in sight."""
    expect(page.locator("#main")).to_have_attribute("aria-busy", "false")
    expect(page.locator(".fl-progress")).to_have_count(0)
    expect(page.locator(".grid-panel:not(:has(.ag-header-cell))")).to_have_count(0)
    # wait_for_function would need eval, which the pages' policy forbids.
    for _ in range(2400):
        if page.evaluate(CHARTS_IN_SIGHT_ARE_DRAWN, DRAWN):
            break
        page.wait_for_timeout(50)
    assert page.evaluate(CHARTS_IN_SIGHT_ARE_DRAWN, DRAWN)
    expect(page.locator("#page .notice-danger")).to_have_count(0)


def visit(page, address):
    page.goto(address)
    settle(page)


def go(page, title):
    page.get_by_role("navigation").get_by_role("link", name=title, exact=True).click()
    expect(page).to_have_title(f"{title} · forestlab")
    settle(page)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def download(page, key):
    with page.expect_download() as started:
        page.locator(f"#card-{key}").get_by_role("button", name="Download CSV").click()
    return pd.read_csv(started.value.path())


def fits(box):
    """It does not scroll sideways."""
    return box.evaluate("(box) => box.scrollWidth <= box.clientWidth")


def query(page, name):
    return parse_qs(urlsplit(page.evaluate("location.href")).query, keep_blank_values=True).get(name, [None])[0]


def cell(page, grid, item_id, column):
    return page.locator(f"#{grid}-grid [row-id='{item_id}'] [col-id^='{column}']")


def tick(page, grid, item_id):
    return cell(page, grid, item_id, "ag-Grid-Selection").get_by_role("checkbox")


def newest_job(page):
    return page.locator(".job").first


def open_job(page, message):
    """Waits for the newest job to say `message`, and follows its link."""
    expect(newest_job(page)).to_contain_text(message)
    if not newest_job(page).is_visible():
        page.locator("#tray summary").click()
    newest_job(page).get_by_role("link", name="Open").click()
    settle(page)


def upload(page, path, button="Drop a table here"):
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name=button).click()
    chooser.value.set_files(path)
    expect(page.get_by_role("heading", name=path.name)).to_be_visible()


def drop(page, target, name, text):
    files = page.evaluate_handle(
        """([name, text]) => {
            const transfer = new DataTransfer();
            transfer.items.add(new File([text], name));
            return transfer;
        }""",
        [name, text],
    )
    target.dispatch_event("drop", {"dataTransfer": files})
