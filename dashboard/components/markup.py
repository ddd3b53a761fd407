"""Sections as HTML and figures, the form in which the dashboard and the report both hand them to charts.js."""

from collections.abc import Sequence

import orjson
from jinja2 import Environment, PackageLoader, StrictUndefined

from dashboard.components.blocks import Chart, Estimate, Section, Table, cards
from dashboard.components.glossary import explain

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


templates.filters |= {"explain": explain, "spread_widths": _spread_widths, "kind": lambda value: type(value).__name__}


def sections_html(sections: Sequence[Section], *, live: bool = True, level: int = 2) -> str:
    """The sections' markup, with headings from `level` down. Unless `live`, nothing in it needs a server."""
    return templates.get_template("blocks.html").render(sections=sections, live=live, level=level)


def sections_figures(sections: Sequence[Section]) -> dict[str, str]:
    """Each figure as JSON text, which Dash need not walk through and the browser parses only when it draws it."""
    charts = (card for card in cards(sections) if isinstance(card, Chart))
    return {chart.key: orjson.dumps(chart.figure, option=orjson.OPT_SERIALIZE_NUMPY).decode() for chart in charts}
