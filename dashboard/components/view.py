"""Sections as one Dash component.

Dash spends about a millisecond in the browser on each component, so a page of tables built from `html.Td` could not
answer at once. The React side of this one is a few lines in assets/charts.js.
"""

from collections.abc import Sequence

from dash.development.base_component import Component

from dashboard.components.blocks import Section
from dashboard.components.markup import sections_figures, sections_html
from dashboard.figures.theme import TEMPLATES


class Sections(Component):
    _namespace = "forestlab"
    _type = "Sections"
    _prop_names = ["html", "figures", "templates"]  # noqa: RUF012 (Dash declares these as instance variables)
    _valid_wildcard_attributes = []  # noqa: RUF012


def sections_view(sections: Sequence[Section]) -> Component:
    return Sections(html=sections_html(sections), figures=sections_figures(sections), templates=TEMPLATES)
