"""What must hold on each page, whatever the store holds."""

import re
import subprocess
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import pytest
from axe_playwright_python.sync_playwright import Axe
from flask import Flask
from playwright.sync_api import expect

import forestlab as fl
from forestlab.dashboard.components.blocks import Chart, cards
from forestlab.dashboard.components.content import Content
from forestlab.dashboard.frame.view import View
from forestlab.dashboard.pages import LISTED, PAGES, runs
from forestlab.dashboard.workspace import Workspace
from forestlab.store import open_store
from tests.browser.steps import go, upload, visit
from tests.dashboard.driving import FORESTLAB
from tests.dashboard.samples import (
    HOSTILE_CLASSES,
    HOSTILE_FEATURES,
    HOSTILE_NOTE,
    HOSTILE_TARGET,
    QUICK,
    hostile_table,
    table,
)

TITLES = [page.title for page in LISTED]
TALL = 5000  # so that every chart is in sight, and drawn
pytestmark = pytest.mark.slow


def serious_findings(page):
    """Once no colour is on its way to another."""
    page.evaluate("document.getAnimations().filter(one => one instanceof CSSTransition).forEach(one => one.finish())")
    violations = Axe().run(page).response["violations"]
    serious = [violation for violation in violations if violation["impact"] in ("serious", "critical")]
    return [
        (violation["id"], node["html"][:200], node["failureSummary"])
        for violation in serious
        for node in violation["nodes"]
    ]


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


def drawn_sections(page, store):
    """The open page's sections that show something, once each of their cards is found with its marks or rows."""
    address = urlsplit(page.evaluate("location.href"))
    (declared,) = (one for one in PAGES if one.path == address.path)
    # A section that fails becomes a notice. The list about the data is the only other that fills a section.
    expect(page.locator(".slot > .notice:not(:has(.notice-list))")).to_have_count(0)
    for number, section in enumerate(declared.sections, start=1):
        slot = page.locator(f"#slot-{number}")
        for card in cards(
            section.build(View(store, address.query, waits=True)) if isinstance(section, Content) else []
        ):
            shown = slot.locator(f"[id='card-{card.key}']")
            expect(shown.get_by_role("heading")).to_have_text(card.title)
            if isinstance(card, Chart):
                shown.scroll_into_view_if_needed()
                expect(shown.locator(".js-line, .point, .hm image").first).to_be_attached()
            else:
                expect(shown.locator("tbody tr")).to_have_count(len(card.rows))
        if slot.is_visible() and slot.inner_text().strip():
            yield declared.path, section


@pytest.fixture
def store(samples, tmp_path):
    """With a workspace of the test's own, in which sections can be built beside the server's."""
    copy, server = samples.copy(tmp_path / "store"), Flask(__name__)
    Workspace(store=copy, jobs=None, uploads=tmp_path, upload_mb=1, mlflow=None).attach(server)
    with server.app_context():
        yield copy


def test_every_section_of_every_page_draws(page, serve, samples, store, tmp_path):
    deep = fl.sweep(table("classification"), "outcome", store=store, m="1,2", max_depth="2,4", **QUICK).sweep_id
    leaky = table("regression").assign(twin=lambda frame: 2 * frame["outcome"])
    warned = fl.sweep(leaky, "outcome", store=store, m="1", **QUICK | {"models": "forest"}).sweep_id
    subprocess.run([*FORESTLAB, "study", "bootstrap", "--store", tmp_path / "store"], check=True)
    site = serve(tmp_path / "store", "--no-mlflow")
    page.set_viewport_size({"width": 1440, "height": TALL})
    drawn = set()
    for _ in each_page(page, site, samples, samples.plane):
        drawn.update(drawn_sections(page, store))
    two_targets = [f"{one.path}?runs={deep},{samples.regression}" for one in PAGES if one.compares]
    dependent = [f"{one.path}?runs={samples.timed},{samples.grouped}&by=colour" for one in PAGES if one.compares]
    fewer = fl.rerun(deep, store=store, drop="colour").sweep_id
    for address in (
        *two_targets,
        *dependent,
        f"/tuning?runs={deep}",
        f"/features?runs={deep},{fewer}",
        f"/?runs={warned}",
        "/learn?study=bootstrap",
    ):
        visit(page, site + address)
        drawn.update(drawn_sections(page, store))
    rows = table("regression").to_csv(index=False)
    token = page.request.post(f"{site}/api/uploads?name=rows.csv", data=rows).json()["token"]
    (tmp_path / token).mkdir()
    (tmp_path / token / "rows.csv").write_text(rows)
    for address in (f"/predict?file={token}", "/verdict?why=1&spots=1", "/effects?shap=1"):
        visit(page, f"{site}{address}&runs={samples.regression}")
        drawn.update(drawn_sections(page, store))
    declared = {(one.path, section) for one in PAGES for section in one.sections}
    assert declared - drawn == {("/runs", runs.dialog)}  # closed until test_purge.py opens it


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_axe_finds_nothing_serious(page, site, samples, theme):
    page.emulate_media(color_scheme=theme)
    page.set_viewport_size({"width": 1440, "height": TALL})
    found = {name: serious_findings(page) for name in each_page(page, site, samples, samples.plane)}
    visit(page, f"{site}/?runs={samples.interrupted}")
    found["interrupted"] = serious_findings(page)
    page.locator("#open-picker").click()
    expect(page.get_by_role("dialog").get_by_role("checkbox").first).to_be_visible()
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
    expect(page.get_by_role("heading", name="Sweeps (8)")).to_be_visible()


@pytest.mark.parametrize("lost", ["curves.parquet", "*.*"])
def test_missing_artifacts_break_no_page(page, serve, samples, tmp_path, lost):
    samples.copy(tmp_path / "store")
    for path in filter(Path.is_file, (tmp_path / "store" / "artifacts").rglob(lost)):
        path.unlink()
    site = serve(tmp_path / "store", "--no-mlflow")
    for name in each_page(page, site, samples, samples.classification):
        if name == "Trajectories":
            expect(page.locator("#page")).to_contain_text(re.compile("no OOB curve|missing"))
        if name == "Runs":
            expect(page.get_by_role("heading", name="Runs (4)")).to_be_visible()
