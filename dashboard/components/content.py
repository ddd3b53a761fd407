"""Sections as Dash components: a `dbc.Card` or `dbc.Alert` for each block, and a `dcc.Graph` for each chart.

Dash spends about a millisecond in the browser on each component, so a block's words and table cells are a single one.
"""

import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import dash_bootstrap_components as dbc
from dash import dcc, html
from dash.development.base_component import Component

from dashboard.components.blocks import Callout, Chart, Section
from dashboard.components.glossary import Glossary
from dashboard.components.markup import PLOT_CONFIG, Piece, card_figure, figure_json, pieces
from dashboard.figures.theme import in_theme
from dashboard.frame.markup import Rendered, WhenSeen
from dashboard.frame.page import Page
from dashboard.frame.view import View


@dataclass(frozen=True)
class Content:
    """A part of a page that is written in blocks, so that downloads and the report can read it too."""

    build: Callable[[View], Sequence[Section]]

    def __call__(self, view: View) -> Component | None:
        sections = self.build(view)
        if not sections:
            return None
        glossary = Glossary()
        blocks = [_component(piece, view) for piece in pieces(sections, glossary, live=True)]
        tips = [
            dbc.Tooltip(line, id=f"help-{term}", target=term, placement="bottom")
            for term, line in glossary.marked.items()
        ]
        return html.Div([*blocks, *tips], className="fl-sections")


def _component(piece: Piece, view: View) -> Component:
    block, words = piece.block, Rendered(html=str(piece.html))
    if not piece.box:
        return words
    # An alert interrupts a screen reader, which a mere remark should not.
    if isinstance(block, Callout) and block.tone in ("warning", "danger"):
        return dbc.Alert(words, color=block.tone, fade=False, class_name=piece.box)
    children = [words, _graph(block, view)] if isinstance(block, Chart) else words
    return dbc.Card(children, class_name=piece.box, **({"id": piece.id} if piece.id else {}))


def _graph(chart: Chart, view: View) -> Component:
    figure = in_theme(card_figure(chart), view.theme)
    # Plotly leaves a chart, and its zoom, alone when it is sent again with the same revision.
    revision = zlib.crc32(figure_json(figure))
    figure["layout"] |= {"datarevision": revision, "uirevision": revision}
    if view.touch:
        figure["layout"]["dragmode"] = False  # A drag must scroll the page rather than zoom the chart.
    config: Any = PLOT_CONFIG
    graph = dcc.Graph(figure=figure, config=config, responsive=True, style={"height": "100%"})
    return WhenSeen(children=graph, label=chart.title, height=chart.figure["layout"]["height"])


def content(build: Callable[[View], Sequence[Section]]) -> Content:
    return Content(build)


def page_sections(page: Page, view: View) -> Iterator[Section]:
    """All that a page says, without its controls, built as it is asked for."""
    for part in page.sections:
        if isinstance(part, Content):
            yield from part.build(view)
