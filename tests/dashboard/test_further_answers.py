"""Answers that a page works out only when asked, and what it shows until then."""

import io

import pandas as pd
import pytest

import forestlab as fl
from forestlab.charts.marks import least_width
from forestlab.conclusions.reasons import worst_mistakes
from forestlab.dashboard.components.blocks import Chart, Note, cards
from forestlab.dashboard.components.content import PHONE_PIXELS, page_sections
from forestlab.dashboard.frame.view import View
from forestlab.dashboard.pages import failings, overview, trajectories, verdict
from tests.dashboard.driving import draw
from tests.dashboard.test_predict_page import settled, words

pytestmark = pytest.mark.slow


def test_effects_shows_the_shap_summary(client, store, samples):
    query = f"runs={samples.regression}"
    before = draw(client, f"/effects?{query}")
    assert "Show the SHAP summary" in before.text and "card-reasons" not in before.text
    assert "card-reasons" in settled(client, f"/effects?{query}", shap=1).text
    found = pd.read_csv(io.BytesIO(client.get(f"/csv?{query}&shap=1&page=/effects&chart=reasons").data))
    assert len(found) == store.find(samples.regression).details.n_test and found["shap_size"].abs().mean() > 0


def test_verdict_searches_for_weak_spots_as_the_report_does(client, store, samples):
    query = f"runs={samples.regression}"
    (section,) = failings.answer.build(View(store, query))
    lead, before = section.blocks[0].sentence.lead, draw(client, f"/verdict?{query}")
    assert lead not in words(before) and '"placeholder": "Choose a column"' in before.text
    assert lead in words(draw(client, f"/verdict?{query}&spots=1"))


def test_a_dot_has_the_row_number_that_the_worst_mistakes_give(store, samples):
    worst = worst_mistakes(fl.show(samples.regression, store=store).recommended, "test").iloc[0]
    found = {card.key: card for card in cards(page_sections(verdict.PAGE, View(store, f"runs={samples.regression}")))}
    dots = found["predicted-and-actual"].figure["data"][0]
    assert str(dots["customdata"][list(dots["y"]).index(worst["truth"])]) == found["mistakes"].rows[0][0]


def test_long_numbers_in_a_matrix_get_more_room():
    def room(text):
        cells = {"type": "heatmap", "z": [[1] * 8], "text": [[text] * 8]}
        return least_width({"data": [cells], "layout": {"coloraxis": {"showscale": False}}})

    assert room("9") == room("0.97") < PHONE_PIXELS < room("28,533")


def test_the_recommended_run_heads_the_table_of_trees(store, samples):
    found = cards(page_sections(trajectories.PAGE, View(store, f"runs={samples.regression}")))
    table = next(card for card in found if card.key == "trees-by-run")
    assert table.rows[0][0].text == fl.show(samples.regression, store=store).recommended.name


def test_one_m_is_not_drawn_on_overview(store, samples):
    run = fl.show(samples.regression, store=store).recommended
    (whole,), (alone,) = (overview.cards_of(View(store, f"runs={item}")) for item in (samples.regression, run.run_id))
    assert isinstance(whole.card("tuning"), Chart) and isinstance(alone.card("tuning"), Note)
