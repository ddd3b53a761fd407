"""The four pages of answers and the report, as a visitor uses them."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from forestlab.dashboard.frame.view import View
from forestlab.dashboard.report import render_report
from forestlab.store import open_store
from tests.browser.steps import DRAWN, download, newest_job, open_job, press, query, settle, visit
from tests.dashboard.samples import HOSTILE_FEATURES

pytestmark = pytest.mark.slow


def card(page, key):
    return page.locator(f"#card-{key}")


def lines(page, key):
    return card(page, key).locator(".scatterlayer path.js-line")


def show(page, key):
    card(page, key).scroll_into_view_if_needed()
    expect(card(page, key).locator(DRAWN).first).to_be_visible()
    return card(page, key)


def choose(page, text):
    page.locator(".toolbar").get_by_text(text, exact=True).click()


def test_the_controls_of_the_curves(page, site, samples):
    runs = open_store(samples.folder).runs([samples.classification])
    ensembles = [run for run in runs if run.settings.trees > 1]
    visit(page, f"{site}/trajectories?runs={samples.classification}&errors=oob&spread=none")
    expect(lines(page, "curves")).to_have_count(len(runs))
    choose(page, "Test")
    expect(lines(page, "curves")).to_have_count(len(runs) + len(ensembles))
    choose(page, "By error")
    expect(lines(page, "curves-test")).to_have_count(len(runs))
    page.get_by_label("Tolerance").fill("3")
    expect(page.locator(".fl-sentence")).to_contain_text("3 points")
    choose(page, "Repeats")
    expect(card(page, "curves-test")).to_contain_text("thin line")
    assert set(download(page, "curves-test")["repeat"]) == {0, 1}


def test_a_legend_fades_and_hides_series(page, site, samples):
    visit(page, f"{site}/trajectories?runs={samples.classification}&errors=test&spread=none")
    drawn, entry = lines(page, "curves").count(), card(page, "curves").get_by_role("button", name="bagging")
    entry.hover()
    expect(card(page, "curves").locator(".fl-faded")).to_have_count(drawn - 1)
    entry.press("Enter")
    expect(lines(page, "curves")).to_have_count(drawn - 1)
    choose(page, "Log")
    expect(card(page, "curves").locator(".xtick text")).to_have_text(["1", "2", "5", "10", "20"])
    expect(lines(page, "curves")).to_have_count(drawn - 1)
    expect(entry).to_have_attribute("aria-pressed", "false")


def test_charts_wait_until_they_near_the_screen_and_follow_the_theme_and_the_width(page, site, samples):
    visit(page, f"{site}/tuning?runs={samples.regression}")
    expect(card(page, "trees-by-m").locator("svg")).to_have_count(0)
    tick = show(page, "trees-by-m").locator(".xtick text").first
    expect(tick).to_have_css("fill", "rgb(88, 99, 92)")
    press(page, "Switch theme")
    expect(tick).to_have_css("fill", "rgb(160, 173, 165)")
    page.set_viewport_size({"width": 390, "height": 800})
    plot = show(page, "trees-by-m").locator(".fl-plot")
    expect(plot.locator(".main-svg").first).to_have_attribute("width", str(plot.evaluate("plot => plot.clientWidth")))


def test_a_term_shows_its_help_to_the_keyboard(page, site, samples):
    visit(page, f"{site}/tuning?runs={samples.classification}")
    page.locator(".term").get_by_text("OOB", exact=True).first.focus()
    expect(page.get_by_role("tooltip")).to_contain_text("Out of bag")
    page.keyboard.press("Escape")
    expect(page.get_by_role("tooltip")).to_have_count(0)


def test_a_term_keeps_its_help_when_its_section_is_drawn_again(page, site, samples):
    visit(page, f"{site}/trajectories?runs={samples.classification}&errors=oob")
    choose(page, "Log")
    expect(card(page, "curves").locator(".xtick text")).to_have_text(["1", "2", "5", "10", "20"])
    card(page, "curves").locator(".term").first.hover()
    expect(page.get_by_role("tooltip")).to_contain_text("Out of bag")


def test_a_chart_that_is_sent_again_unchanged_is_not_drawn_again(page, site, samples):
    visit(page, f"{site}/features?runs={samples.classification}")
    plot = page.locator(".js-plotly-plot").first
    plot.evaluate(
        """(plot) => {
            const before = plot.calcdata; // which Plotly works out anew for each drawing
            plot.on("plotly_react", () => (plot.dataset.kept = plot.calcdata === before));
        }"""
    )
    page.evaluate("forestlab.go(location.href)")
    expect(plot).to_have_attribute("data-kept", "true")


def test_a_zoom_outlasts_a_redraw_of_the_same_chart(page, site, samples):
    visit(page, f"{site}/trajectories?runs={samples.classification}")
    ticks, box = (
        card(page, "curves").locator(".xaxislayer-above"),
        card(page, "curves").locator(".nsewdrag").bounding_box(),
    )
    whole = ticks.text_content()
    page.mouse.move(box["x"] + 100, box["y"] + 50)
    page.mouse.down()
    page.mouse.move(box["x"] + 300, box["y"] + 200, steps=3)
    page.mouse.up()
    expect(ticks).not_to_have_text(whole)
    zoomed = ticks.text_content()
    page.evaluate("forestlab.go(location.href)")
    settle(page)
    expect(ticks).to_have_text(zoomed)
    choose(page, "Log")
    expect(ticks.locator("text")).to_have_text(["1", "2", "5", "10", "20"])


def test_search_and_hover_keep_a_hostile_name_as_text(page, site, samples):
    visit(page, f"{site}/features?runs={samples.hostile}&across=methods")
    page.get_by_placeholder("Feature name").fill("%{Y}")
    expect(card(page, "features").locator("tbody td:first-child")).to_have_text([HOSTILE_FEATURES[2]])
    settle(page)
    page.locator(".fl-plot .nsewdrag").first.hover()
    expect(page.locator(".hoverlayer .hovertext")).to_contain_text(HOSTILE_FEATURES[2])
    expect(page.locator(".fl-plot a[href='/x'], .injected")).to_have_count(0)


def test_the_cost_of_a_miss_moves_the_threshold(page, site, samples):
    visit(page, f"{site}/verdict?runs={samples.classification}&cost_ratio=1")
    mark = show(page, "costs").locator(".annotation-text")
    before = mark.text_content()
    page.get_by_label("False alarms that one missed").fill("50")
    expect(mark).not_to_have_text(before)
    assert float(mark.text_content().split()[-1]) < float(before.split()[-1])
    assert query(page, "cost_ratio") == "50"


def test_refit_on_the_top_features(page, serve, samples, tmp_path):
    samples.copy(tmp_path / "store")
    site = serve(tmp_path / "store", "--no-mlflow")
    visit(page, f"{site}/features?runs={samples.regression}&top=2")
    press(page, "Refit on the top 2")
    expect(newest_job(page)).to_contain_text("on the top 2")
    open_job(page, "Open")
    visit(page, f"{site}/features?runs={query(page, 'runs')}")
    expect(page.get_by_role("note").first).to_contain_text("What do fewer features cost?")


def test_the_smallest_set_appears_on_the_sweep_that_it_was_asked_of(page, serve, samples, tmp_path):
    samples.copy(tmp_path / "store")
    visit(page, f"{serve(tmp_path / 'store', '--no-mlflow')}/features?runs={samples.regression}")
    press(page, "Find the smallest set")
    expect(page.locator("#card-selection")).to_contain_text("Error against features kept")
    open_job(page, "Finished.")
    assert samples.regression.startswith(query(page, "runs"))
    expect(page.get_by_role("button", name="Find the smallest set")).to_have_count(0)


@pytest.mark.parametrize(("theme", "width"), [("light", 1440), ("dark", 390)])
def test_the_report_opens_offline_and_asks_for_nothing(page, samples, tmp_path, theme, width):
    path = tmp_path / "report.html"
    view = View(open_store(samples.folder), f"runs={samples.hostile},{samples.regression}")
    path.write_text(render_report(view), encoding="utf-8")
    asked = []
    page.on("request", lambda request: request.url.startswith("data:") or asked.append(request.url))
    page.context.set_offline(True)
    page.emulate_media(color_scheme=theme)
    page.set_viewport_size({"width": width, "height": 900})
    page.goto(path.as_uri())
    expect(page.locator("html")).to_have_attribute("data-bs-theme", theme)
    for key in ("overview-features-1", "curves-test-1", "confusion-1", "residuals-2"):
        expect(show(page, key).locator(".main-svg").first).to_be_visible()
    term = page.locator(".term").get_by_text("OOB", exact=True).first
    term.hover()
    assert "Out of bag" in term.evaluate("(term) => getComputedStyle(term, '::after').content")
    assert asked == [path.as_uri()]
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    expect(page.locator(".injected")).to_have_count(0)
    assert f"'{HOSTILE_FEATURES[1]}" in set(download(page, "features-1")["feature"])
    serious = [one["id"] for one in Axe().run(page).response["violations"] if one["impact"] in ("serious", "critical")]
    assert serious == []
