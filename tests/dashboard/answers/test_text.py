"""Users' text stays text, and each model keeps its colour."""

import json
from dataclasses import replace
from types import SimpleNamespace

import pytest

from forestlab.charts.theme import M_SCALE, label, run_colours
from forestlab.dashboard.components.content import sections_figures, sections_html
from forestlab.dashboard.components.glossary import Glossary
from forestlab.kinds import EXTRA_TREES, KINDS
from forestlab.parameters import Settings
from tests.dashboard.answers.samples import PAGES

FOREST = Settings(model="forest", engine="native", trees=10, m=3, criterion="gini")


@pytest.mark.parametrize("path", PAGES)
def test_names_reach_neither_the_page_nor_plotly_as_markup(lab, path):
    sections = lab.sections(path, "hostile")
    figures = [json.loads(text) for text in sections_figures(sections).values()]
    for trace in (trace for figure in figures for trace in figure["data"]):
        trace.pop("legendgroup", None)  # never shown
    for text in (sections_html(sections), json.dumps(figures)):
        assert not [tag for tag in ("<img", "</script", "<b>yes", "<b>bold", "<i>", "<u>") if tag in text]


def test_a_label_is_shortened_before_it_is_escaped():
    assert label("<a>%{x}") == "&lt;a&gt;%&#123;x}"
    assert label("<" * 30 + "end", 10) == "&lt;" * 6 + "…end"


def test_help_is_attached_once_and_to_the_longest_term():
    text = Glossary().explain("<b> OOB permutation, OOB and OOB; NOOB")
    assert text.startswith("&lt;b&gt; ")
    assert text.count('class="term"') == 2 and ">OOB permutation</span>" in text


def test_models_keep_their_colours_and_m_is_ordered():
    def run(kind, m=FOREST.m):
        return SimpleNamespace(side=None, kind=kind, settings=replace(FOREST, m=m))

    kinds = [*KINDS.values(), EXTRA_TREES]
    assert run_colours([run(kind) for kind in kinds]) == [kind.colour for kind in kinds]
    colours = run_colours([run(KINDS["tree"]), run(KINDS["bagging"]), *(run(KINDS["forest"], m) for m in (9, 1, 4))])
    assert colours == [KINDS["tree"].colour, KINDS["bagging"].colour, M_SCALE[-1], M_SCALE[0], M_SCALE[2]]
