"""Sections as pieces of HTML and figures, which the dashboard puts into components and the report into one file."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import orjson
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from dashboard.components.blocks import Block, Callout, Chart, Estimate, Note, Section, Table, cards
from dashboard.components.glossary import Glossary
from dashboard.figures.theme import Figure

PLOT_CONFIG = {
    "displaylogo": False,
    "showSendToCloud": False,
    "showTips": False,
    "responsive": True,
    "modeBarButtons": [["resetScale2d", "toImage"]],
    "toImageButtonOptions": {"scale": 2},
}

templates = Environment(
    loader=PackageLoader("dashboard.components"),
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


templates.filters |= {"spread_widths": _spread_widths, "kind": lambda value: type(value).__name__}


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
        return f"fl-card fl-{self.block.width}" if isinstance(self.block, Note | Chart | Table) else ""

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
    return templates.get_template("sections.html").render(pieces=pieces(sections, Glossary(), live=False, level=level))


def sections_figures(sections: Sequence[Section]) -> dict[str, str]:
    """For the report: each figure as JSON text, which the browser parses only when it draws it."""
    return {card.key: figure_json(card_figure(card)).decode() for card in cards(sections) if isinstance(card, Chart)}
