import pytest
from playwright.sync_api import expect

import forestlab as fl
from tests.browser.steps import newest_job, press, visit
from tests.sweeps.samples import numbers

pytestmark = pytest.mark.slow


def test_a_race_shows_provisional_answers_until_the_final_ones(page, serve, tmp_path, monkeypatch):
    monkeypatch.setattr("forestlab.sweeps.race.CHEAP", 0)
    url, looked = serve(tmp_path / "store", "--no-mlflow"), []

    def look(state):
        if (
            state.provisional
            and state.sweep_id
            and not looked
            and fl.show(state.sweep_id, store=tmp_path / "store").runs
        ):
            looked.append(visit(page, f"{url}/tuning?runs={state.sweep_id}"))
            expect(page.get_by_role("heading", name="Provisional answers")).to_be_visible()
            expect(page.locator(".provisional")).to_contain_text("should have an RMSE of about")

    fl.sweep(numbers(600), "y", models="bagging,forest", store=tmp_path / "store", progress=look)
    assert looked
    expect(page.locator("#page")).to_contain_text("Use m =")
    expect(page.locator("#page table").first).to_contain_text("(stopped early)")


def test_a_job_gives_its_provisional_answers_in_the_tray(page, serve, tmp_path):
    visit(page, serve(tmp_path / "store", "--no-mlflow") + "/new?data=builtin:digits&repeats=20")
    expect(page.locator(".launch")).to_contain_text("trees as needed")
    press(page, "Start the sweep")
    expect(newest_job(page)).to_contain_text("Provisional: The best so far is")
    press(page, "Cancel")
    expect(newest_job(page)).to_contain_text("Cancelled")
