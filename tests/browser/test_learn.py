"""From `forestlab demo` to a lesson and its control."""

import re
import subprocess
from contextlib import contextmanager

import pytest
from mlflow import MlflowClient
from playwright.sync_api import expect

import forestlab as fl
from forestlab.store import open_store
from forestlab.studies import DEMO, STUDIES
from forestlab.studies.record import latest
from tests.browser.steps import go, newest_job, press, query, settle, visit
from tests.browser.test_every_page import TALL, serious_findings
from tests.dashboard.driving import FORESTLAB

pytestmark = pytest.mark.slow


@contextmanager
def demo(folder):
    command = [*FORESTLAB, "demo", "--store", str(folder), "--port", "0", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().split()[-1]
        finally:
            process.terminate()


def test_the_demo_leaves_the_reveal_to_the_student_and_runs_only_what_is_absent(page, tmp_path):
    with demo(tmp_path) as url:
        visit(page, url)
        records = latest(open_store(tmp_path).sweeps())
        assert set(records) == set(DEMO)
        assert records["breast-cancer"].params["sweep_id"].startswith(query(page, "runs"))
        go(page, "Learn")
        expect(page.locator(".fl-plot")).to_have_count(len(DEMO))
        expect(page.get_by_role("button", name=f"Run the other {len(STUDIES) - len(DEMO)}")).to_be_visible()
        page.locator("#card-breast-cancer").get_by_role("link", name="Explore").click()
        expect(page.locator(".fl-answer")).to_contain_text("The test rows are still sealed.")
        expect(page.locator("#card-m")).to_contain_text("The least OOB error")
        expect(page.locator("#card-scores")).to_have_count(0)
        press(page, "Reveal")
        expect(page.locator("#card-scores tbody tr")).to_have_count(3)
        expect(page.get_by_role("button", name="Reveal")).to_have_count(0)

        store = open_store(tmp_path)
        runs = {run.name: run for run in store.runs([records["breast-cancer"].params["sweep_id"]])}
        trees = runs["bagging"].settings.trees
        expect(page.locator("#page")).to_contain_text(f"The rest of the analysis uses B = {trees}.")
        expect(page.locator("#card-m")).to_contain_text("among those that tie")
        MlflowClient(store.address.uri).update_run(runs["bagging"].run_id, name="all thirty")
        expect(page.get_by_role("heading", name="All thirty: MDI")).to_be_visible()
        page.close()
    before = [sweep.sweep_id for sweep in open_store(tmp_path).sweeps()]
    with demo(tmp_path):
        assert [sweep.sweep_id for sweep in open_store(tmp_path).sweeps()] == before


def test_a_study_is_run_explored_and_rerun(page, serve, tmp_path):
    own = fl.run_study("bootstrap", store=tmp_path, data="iris", columns="sepal length (cm)", resamples=20)
    visit(page, serve(tmp_path, "--no-mlflow") + "/learn")
    page.get_by_role("note").filter(has_text=STUDIES["bootstrap"]).get_by_role("button", name="Run").click()
    page.locator("#card-bootstrap").get_by_role("link", name="Explore").click()
    expect(page.get_by_role("heading", level=1)).to_have_text(STUDIES["bootstrap"])
    settle(page)

    expect(page.get_by_role("link", name="bootstrap on iris")).to_have_attribute("href", re.compile(own.sweep_id[:8]))
    MlflowClient(own.store.address.uri).update_run(own.store.sweeps()[0].sweep_id, name="mine")
    page.reload()

    page.locator(".segmented").get_by_text("50", exact=True).click()
    expect(page.get_by_text("from 50 resamples")).to_be_visible()
    page.keyboard.press("ArrowRight")  # the control has kept the focus
    expect(page.get_by_text("from 200 resamples")).to_be_visible()
    assert query(page, "B") == "200"

    press(page, "Rerun")
    expect(newest_job(page)).to_contain_text("identical")
    expect(page.locator(".learn-record")).to_contain_text("identical to")
    page.set_viewport_size({"width": 390, "height": TALL})
    settle(page)
    assert serious_findings(page) == [] and page.evaluate("document.documentElement.scrollWidth") <= 390

    page.locator(".learn-pager [rel=next]").click()
    expect(page.get_by_role("button", name="Run the study")).to_be_visible()
