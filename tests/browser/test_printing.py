"""The report on paper."""

from forestlab.dashboard.frame.view import View
from forestlab.dashboard.report import render_report
from forestlab.store import open_store

# Runs after the report's own listener, and so sees what goes to the printer.
WATCH = """addEventListener("beforeprint", () => {
    const all = (selector) => [...document.querySelectorAll(selector)];
    window.printed = {
        theme: document.documentElement.dataset.bsTheme,
        charts: all(".fl-plot").length,
        fitting: all(".fl-plot").filter((one) => one.querySelector("svg")?.clientWidth === one.clientWidth).length,
        overflowing: all(".fl-card").filter((one) => one.scrollWidth > one.clientWidth).map((one) => one.id),
        controls: all("nav, .fl-downloads, .modebar").filter((one) => one.checkVisibility()).length,
        orphans: all(".fl-row > :last-child > .fl-heading:not(:has(p))").map((one) => one.textContent),
    };
})"""


def test_the_report_prints_light_whole_and_without_controls(page, samples, tmp_path):
    path = tmp_path / "report.html"
    path.write_text(render_report(View(open_store(samples.folder), f"runs={samples.hostile}")), encoding="utf-8")
    page.emulate_media(color_scheme="dark")
    page.goto(path.as_uri())
    page.evaluate(WATCH)
    assert page.pdf(format="A4").startswith(b"%PDF")
    printed = page.evaluate("printed")
    assert printed.pop("charts") == printed.pop("fitting") > 10
    assert printed == {"theme": "light", "overflowing": [], "controls": 0, "orphans": []}
    assert page.evaluate("document.documentElement.dataset.bsTheme") == "dark"
    with page.expect_download() as download:
        page.locator(".fl-card:has(.main-svg)").first.get_by_role("button", name="Download PNG").click()
    assert download.value.path().read_bytes().startswith(b"\x89PNG")
