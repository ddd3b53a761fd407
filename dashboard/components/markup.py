"""Sections as HTML and figures, the form in which the dashboard and the report both hand them to charts.js."""

from collections.abc import Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined

from dashboard.components.blocks import Chart, Section, cards
from dashboard.components.glossary import explain
from dashboard.figures.theme import Figure

templates = Environment(
    loader=PackageLoader("dashboard.components"),
    autoescape=True,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
    undefined=StrictUndefined,
)
templates.filters |= {"explain": explain, "kind": lambda value: type(value).__name__}


def sections_html(sections: Sequence[Section], *, live: bool = True, level: int = 2) -> str:
    """The sections' markup, with headings from `level` down. Unless `live`, nothing in it needs a server."""
    return templates.get_template("blocks.html").render(sections=sections, live=live, level=level)


def sections_figures(sections: Sequence[Section]) -> dict[str, Figure]:
    return {card.key: card.figure for card in cards(sections) if isinstance(card, Chart)}
