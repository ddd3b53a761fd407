"""What must hold on each page, whatever the store holds."""

import re
from urllib.parse import urlencode

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from dashboard.pages import PAGES
from experiments.tracking import open_store
from tests.browser.steps import go, upload, visit
from tests.dashboard.samples import HOSTILE_CLASSES, HOSTILE_FEATURES, HOSTILE_NOTE, HOSTILE_TARGET, hostile_table

TITLES = [page.title for page in PAGES if page.listed]
TALL = 5000  # so that every chart is in sight, and drawn


def serious_findings(page):
    violations = Axe().run(page).response["violations"]
    serious = [violation for violation in violations if violation["impact"] in ("serious", "critical")]
    return [(violation["id"], node["html"][:200]) for violation in serious for node in violation["nodes"]]


def each_page(page, site, samples, sweep_id):
    """Opens every page, the single tree and the filled-in form, and gives a name for each."""
    visit(page, f"{site}/?runs={sweep_id}")
    for title in TITLES:
        go(page, title)
        yield title
    tree = open_store(samples.folder).runs([sweep_id])[0]
    for address in (f"/run?run={tree.run_id}", "/new", f"/new?data=stored:{sweep_id}&seed=1"):
        visit(page, site + address)
        yield address


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_axe_finds_nothing_serious(page, site, samples, theme):
    page.emulate_media(color_scheme=theme)
    page.set_viewport_size({"width": 1440, "height": TALL})
    found = {name: serious_findings(page) for name in each_page(page, site, samples, samples.plane)}
    visit(page, f"{site}/?runs={samples.interrupted}")
    found["interrupted"] = serious_findings(page)
    page.locator("#open-picker").click()
    expect(page.get_by_role("dialog")).to_be_visible()
    found["picker"] = serious_findings(page)
    expect(page.locator("html")).to_have_attribute("data-bs-theme", theme)
    assert {name: findings for name, findings in found.items() if findings} == {}


def test_hostile_names_stay_text_and_fit_a_phone(page, site, samples):
    page.set_viewport_size({"width": 390, "height": TALL})
    seen = ""
    for name in each_page(page, site, samples, samples.hostile):
        assert page.locator(".injected, img[src=x], .fl-plot a").count() == 0, name
        assert page.evaluate("document.documentElement.scrollWidth") <= 390, name
        seen += page.locator("#main").inner_text()
    for text in (*HOSTILE_FEATURES, *HOSTILE_CLASSES, HOSTILE_TARGET, HOSTILE_NOTE):
        assert text in seen


def test_hostile_names_can_be_chosen_in_the_form(page, site, tmp_path):
    hostile_table().to_csv(tmp_path / "odd.csv", index=False)
    visit(page, f"{site}/new")
    upload(page, tmp_path / "odd.csv")
    page.get_by_label("Column to predict").select_option(HOSTILE_TARGET)
    page.get_by_label("Positive class").select_option(HOSTILE_CLASSES[1])
    page.get_by_label(f"Role of {HOSTILE_FEATURES[2]}").select_option("ignored")
    expect(page.get_by_role("heading", name="2 features in use")).to_be_visible()
    page.reload()
    expect(page.get_by_label("Positive class")).to_have_value(HOSTILE_CLASSES[1])
    expect(page.get_by_role("button", name="Start the sweep")).to_be_enabled()


def test_runs_of_other_tools_are_passed_over(page, site, samples):
    visit(page, f"{site}/runs?{urlencode({'runs': samples.regression})}")
    expect(page.get_by_role("heading", name="Runs (4)")).to_be_visible()
    expect(page.get_by_role("heading", name="Sweeps (6)")).to_be_visible()


@pytest.mark.parametrize("lost", ["curves.parquet", "*.*"])
def test_missing_artifacts_break_no_page(page, serve, samples, tmp_path, lost):
    samples.copy(tmp_path / "store")
    for path in (tmp_path / "store" / "artifacts").rglob(lost):
        path.unlink()
    site = serve(tmp_path / "store", "--no-mlflow")
    for name in each_page(page, site, samples, samples.classification):
        if name == "Trajectories":
            expect(page.locator("#page")).to_contain_text(re.compile("no OOB curve|missing"))
        if name == "Runs":
            expect(page.get_by_role("heading", name="Runs (4)")).to_be_visible()
