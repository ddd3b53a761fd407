"""Sections as Dash components, and as the HTML and figures of the report.

Dash spends about a millisecond in the browser on each component, so a block's words and table cells are a single one.
"""

import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import dash_bootstrap_components as dbc
import orjson
from dash import dcc, html
from dash.development.base_component import Component
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from forestlab.charts.marks import least_width
from forestlab.charts.theme import Figure, in_theme
from forestlab.wording import lead_and_rest

from ..frame.markup import Rendered, WhenSeen
from ..frame.view import Page, View
from .blocks import Block, Callout, Chart, Estimate, Note, Section, Table, cards
from .glossary import Glossary

PLOT_CONFIG = {
    "displaylogo": False,
    "showSendToCloud": False,
    "showTips": False,
    "responsive": True,
    "modeBarButtons": [["resetScale2d"]],
}
SIXTHS = {"full": 6, "half": 3, "third": 2}
PHONE_PIXELS = 340  # inside a card
templates = Environment(
    loader=PackageLoader("forestlab.dashboard.components"),
    autoescape=True,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
    undefined=StrictUndefined,
)


def _spread_widths(table: Table) -> list[int]:
    """For each column, the characters to keep for spreads, so that the values before them line up."""
    return [
        max((len(cell.spread) for cell in column if isinstance(cell, Estimate) and not cell.stacked), default=0)
        for column in zip(*table.rows, strict=True)
    ]


templates.filters |= {
    "spread_widths": _spread_widths,
    "lead_and_rest": lead_and_rest,
    "kind": lambda value: type(value).__name__,
}


@dataclass(frozen=True)
class Piece:
    """A block, or a section's heading, with its words as HTML. A chart's figure is not among them."""

    block: Block | Section
    html: Markup

    @property
    def box(self) -> str:
        """The classes of the card or alert around it, if it has one."""
        if isinstance(self.block, Callout):
            return f"fl-callout fl-{self.block.tone}"
        if isinstance(self.block, Chart) and self.block.listed and self.least_width:
            return f"fl-card fl-{self.block.width} fl-listed"
        return f"fl-card fl-{self.block.width}" if isinstance(self.block, Note | Chart | Table) else ""

    @property
    def least_width(self) -> int:
        """That of a chart too wide for a phone, which then scrolls sideways; else 0."""
        width = least_width(self.block.figure) if isinstance(self.block, Chart) else 0
        return width if width > PHONE_PIXELS else 0

    @property
    def id(self) -> str:
        return f"card-{self.block.key}" if isinstance(self.block, Chart | Table) else ""


def pieces(sections: Sequence[Section], glossary: Glossary, *, live: bool, level: int = 2) -> Iterator[Piece]:
    """With headings from `level` down. Unless `live`, nothing in them needs a server."""
    macros = templates.get_template("blocks.html").make_module(
        {"live": live, "top": level, "explain": glossary.explain}
    )
    for section in sections:
        parts: list[Block | Section] = [section, *section.blocks] if section.title else [*section.blocks]
        for part in parts:
            if live or not isinstance(part, Callout) or part.in_report:
                yield Piece(part, getattr(macros, type(part).__name__)(part, level + bool(section.title)))


def card_figure(chart: Chart) -> Figure:
    """The figure without what its card supplies: the theme, the height, and a legend that a keyboard can work."""
    layout = {name: value for name, value in chart.figure["layout"].items() if name not in ("template", "height")}
    return {"data": chart.figure["data"], "layout": layout | {"showlegend": False}}


def figure_json(figure: Figure) -> bytes:
    return orjson.dumps(figure, option=orjson.OPT_SERIALIZE_NUMPY)


def sections_html(sections: Sequence[Section], level: int = 2) -> str:
    """For the report."""
    found = pieces(sections, Glossary(), live=False, level=level)
    return templates.get_template("sections.html").render(rows=_rows(found))


def _rows(found: Iterable[Piece]) -> list[list[Piece]]:
    """What a page break must not part: cards that stand side by side, and the headings and sentences above them."""
    rows: list[list[Piece]] = []
    room = 0
    for piece in found:
        sixths = SIXTHS[getattr(piece.block, "width", "full")] if piece.box else 0
        if room < (sixths or SIXTHS["full"]):
            rows.append([])
            room = SIXTHS["full"]
        rows[-1].append(piece)
        room -= sixths
    return rows


def sections_figures(sections: Sequence[Section]) -> dict[str, str]:
    """For the report: each figure as JSON text, which the browser parses only when it draws it."""
    return {card.key: figure_json(card_figure(card)).decode() for card in cards(sections) if isinstance(card, Chart)}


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
    children = [words, _panned(_graph(block, view), block, piece.least_width)] if isinstance(block, Chart) else words
    return dbc.Card(children, class_name=piece.box, **({"id": piece.id} if piece.id else {}))


def _panned(graph: Component, chart: Chart, width: int) -> Component:
    reach: dict[str, Any] = {"tabIndex": 0, "role": "group", "aria-label": chart.title}
    return html.Div(graph, className="fl-pan", style={"--least-width": f"{width}px"}, **reach) if width else graph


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


content = Content  # as a decorator


def page_sections(page: Page, view: View) -> Iterator[Section]:
    """All that a page says, without its controls, built as it is asked for."""
    for part in page.sections:
        if isinstance(part, Content):
            yield from part.build(view)
