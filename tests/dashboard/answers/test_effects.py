"""The Effects page, for every shape of sweep, and what its buttons order."""

import json

import pytest

import forestlab as fl
from forestlab.dashboard import jobs, worker
from forestlab.dashboard.components.blocks import Callout, Chart, Headline, cards
from forestlab.dashboard.components.content import page_sections, sections_figures
from forestlab.dashboard.frame.selection import home_of
from forestlab.dashboard.frame.view import View
from forestlab.dashboard.pages.effects import PAGE
from forestlab.store import open_store
from tests.dashboard.answers.test_every_shape import NONSENSE, SELECTIONS, check
from tests.sweeps.samples import ONE_FOREST
from tests.sweeps.test_effects import mixed

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("names", SELECTIONS)
def test_every_shape_of_sweep(lab, names):
    for values in ({}, NONSENSE | {"feature": "<nan>"}):
        sections = list(page_sections(PAGE, lab.view(names, **values)))
        assert isinstance(sections[0].blocks[0], Headline)
        check(sections, validate=not values)
        assert "<i>" not in json.dumps([json.loads(text) for text in sections_figures(sections).values()])
        for part in PAGE.sections:
            part(lab.view(names, **values))


def test_a_button_lays_other_runs_over_the_curves(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", (store := open_store(tmp_path)).address.uri)
    sweep = fl.sweep(mixed(("a", "b", "c")), "y", store=store, jobs=1, **ONE_FOREST | {"models": "forest,tree"})

    def page(query=""):
        sections = list(page_sections(PAGE, View(store, f"runs={sweep.sweep_id}&{query}")))
        check(sections)
        buttons = [block.button for section in sections for block in section.blocks if isinstance(block, Callout)]
        return {card.title: card for card in cards(sections) if isinstance(card, Chart)}, buttons

    charts, (button,) = page()
    assert {entry.text for entry in charts["size"].legend} == {"a", "b", "c"}
    assert "Where it is missing" in charts["size"].caption
    order = jobs.place(store, button.order, button.arguments)
    done = worker.WORK[order.work](**order.arguments, progress=lambda _: None)
    assert home_of(done.sweep).startswith(f"/effects?runs={sweep.sweep_id[:8]}")

    charts, buttons = page("feature=town&class=1")
    assert not buttons and "size" not in charts
    assert [entry.text for entry in charts["town"].legend] == ["forest m=2", "tree"]
    assert set(charts["town"].data()["class"]) == {"b"} and "y = b" in charts["town"].lead
