"""The Learn page's content, from real tracked studies."""

from urllib.parse import urlencode

import pandas as pd
import pytest

import forestlab as fl
from forestlab.dashboard.components.blocks import Callout, Chart, Headline, Stats, cards
from forestlab.dashboard.components.content import page_sections, sections_figures, sections_html
from forestlab.dashboard.frame.view import View
from forestlab.dashboard.jobs import place
from forestlab.dashboard.pages.learn import LESSONS, PAGE
from forestlab.store import open_store
from forestlab.studies import STUDIES

pytestmark = pytest.mark.slow


def sections(store, **query):
    return list(page_sections(PAGE, View(store, urlencode(query))))


def blocks(kind, store, **query):
    return [block for section in sections(store, **query) for block in section.blocks if isinstance(block, kind)]


def test_every_study_has_a_lesson_in_order():
    assert list(LESSONS) == list(STUDIES)


def test_an_empty_store_offers_to_run_each_study(tmp_path):
    store = open_store(tmp_path)
    assert [card.button.arguments["name"] for card in blocks(Callout, store)] == list(STUDIES)
    assert place(store, "studies", {}).arguments == {"names": list(STUDIES)}


def test_the_contents_show_a_figure_and_a_logged_sentence_for_each_study(on_native):
    results = {name: on_native(name) for name in STUDIES}
    charts = blocks(Chart, results["bootstrap"].store)
    assert [chart.key for chart in charts] == list(STUDIES)
    for chart in charts:
        assert chart.lead.split() in [sentence.split() for sentence in results[chart.key].sentences]


@pytest.mark.parametrize("name", STUDIES)
def test_every_value_of_every_control_draws_something_else(on_native, name):
    result = on_native(name)
    assert not [callout for callout in blocks(Callout, result.store, study=name) if callout.tone == "warning"]
    shown = list(cards(sections(result.store, study=name)))
    assert len({card.key for card in shown}) == len(shown) >= 2
    assert all(len(card.data()) for card in shown)
    for knob in LESSONS[name].knobs(result):
        drawn = {
            str(sections_figures(sections(result.store, study=name, **{knob.name: value}))) for value in knob.options
        }
        assert knob.default in knob.options and len(drawn) == len(knob.options)


def test_a_control_reads_the_tracked_numbers_and_ignores_nonsense(on_native):
    result = on_native("convergence")
    oob = result.table("errors").set_index("trees").oob_error
    for asked, trees in (("10", 10), ("-3", 50)):
        assert blocks(Stats, result.store, study="convergence", B=asked)[0].items[0].value == f"{oob[trees]:.1%}"


def test_a_users_bootstrap_stays_text_and_leaves_the_lesson_alone(tmp_path):
    store = open_store(tmp_path)
    fl.run_study("bootstrap", store=store)
    table = pd.DataFrame({"<b>pay</b>": [3.0, 3.0, 3.0, 3.0]})
    own = fl.run_study("bootstrap", store=store, data=table, columns="<b>pay</b>", statistic="median", resamples=30)
    page = sections(store, study="bootstrap", result=own.sweep_id[:8])
    written = sections_html(page) + str(sections_figures(page))
    assert "&lt;b&gt;pay" in written and "<b>pay" not in written
    assert "income" in blocks(Headline, store, study="bootstrap")[0].sentence
    assert "income" in blocks(Chart, store)[0].lead


def test_a_deleted_sweep_offers_to_run_the_study_again(tmp_path):
    result = fl.run_study("convergence", store=tmp_path)
    result.store.delete(result.main.sweep_id)
    for query in ({"study": "convergence"}, {}):
        (warning,) = (one for one in blocks(Callout, result.store, **query) if one.tone == "warning")
        assert "deleted" in warning.text and warning.button.arguments == {"name": "convergence"}


def test_an_analysts_own_study_shows_what_it_logged(tmp_path):
    study = fl.Study("mine", store=tmp_path)
    study.log(gain=0.25, undefined=float("nan"), steps=pd.DataFrame({"B": range(20)}))
    study.say("It gains a quarter.")
    store = study.finish().store
    metrics, steps = cards(sections(store, study="mine"))
    assert blocks(Headline, store, study="mine")[0].sentence == "It gains a quarter."
    assert metrics.rows == [["gain", "0.2500"]] and len(steps.data()) == 20
