"""The Effects page in a browser: its controls, and a job whose results arrive without a reload."""

from itertools import pairwise

import pytest
from playwright.sync_api import expect

import forestlab as fl
from tests.browser.steps import newest_job, press, visit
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


def test_the_ticks_of_large_effects_do_not_run_together(page, serve, tmp_path):
    rows = numbers().assign(y=lambda frame: 180_000 + 30_000 * frame["y"], x0=lambda frame: frame["x0"].round())
    sweep = fl.sweep(rows, "y", categorical="x0", store=tmp_path, jobs=1, **ONE_FOREST)
    page.set_viewport_size({"width": 1280, "height": 900})
    visit(page, f"{serve(tmp_path, '--no-mlflow')}/effects?runs={sweep.sweep_id}&top=3")
    ticks = [tick.bounding_box() for tick in page.locator("#card-effect-1 .xtick text").all()]
    assert ticks[1:] and all(left["x"] + left["width"] < right["x"] for left, right in pairwise(ticks))


def test_the_tray_folds_once_the_pointer_has_left_it(page, serve, tmp_path):
    sweep = fl.sweep(numbers(), "y", store=tmp_path, jobs=1, **ONE_FOREST | {"models": "forest,tree"})
    page.clock.install()
    visit(page, f"{serve(tmp_path, '--no-mlflow')}/effects?runs={sweep.sweep_id}")
    press(page, "Overlay them")
    expect(page.locator("#tray summary")).to_have_text("1 job done")
    page.locator("#tray summary").hover()
    page.clock.fast_forward(60_000)
    expect(newest_job(page)).to_be_visible()
    page.mouse.move(0, 0)
    expect(newest_job(page)).to_be_hidden()
