"""The Effects page in a browser: its controls, and a job whose results arrive without a reload."""

import pytest
from playwright.sync_api import expect

import forestlab as fl
from tests.browser.steps import press, visit
from tests.sweeps.samples import ONE_FOREST, numbers

pytestmark = pytest.mark.slow


def test_a_job_lays_another_run_over_the_curves(page, serve, tmp_path):
    sweep = fl.sweep(numbers(), "y", store=tmp_path, jobs=1, **ONE_FOREST | {"models": "forest,tree"})
    visit(page, f"{serve(tmp_path, '--no-mlflow')}/effects?runs={sweep.sweep_id}")
    expect(page.locator(".fl-answer")).to_contain_text("Predicted y rises with x0 and x1.")
    page.get_by_label("Feature").select_option("x1")
    expect(page.locator("#card-effect-1")).to_have_count(0)
    press(page, "Overlay them")
    expect(page.locator("#card-effect-2 [data-series]")).to_have_text(["forest m=2", "tree"])
    page.get_by_label("Overlay the other runs").uncheck()
    expect(page.locator("#card-effect-2 [data-series]")).to_have_count(0)
