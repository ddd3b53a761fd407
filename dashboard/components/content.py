"""Sections as one Dash component.

Dash spends about a millisecond in the browser on each component, so a page of tables built from `html.Td` could not
answer at once. The React side of this one is a few lines in assets/charts.js.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from dash.development.base_component import Component

from dashboard.components.blocks import Section
from dashboard.components.markup import sections_figures, sections_html
from dashboard.figures.theme import TEMPLATES
from dashboard.frame.page import Page
from dashboard.frame.view import View


class Sections(Component):
    _namespace = "forestlab"
    _type = "Sections"
    _prop_names = ["html", "figures", "templates"]  # noqa: RUF012 (Dash declares these as instance variables)
    _valid_wildcard_attributes = []  # noqa: RUF012


@dataclass(frozen=True)
class Content:
    """A part of a page that is written in blocks, so that downloads and the report can read it too."""

    build: Callable[[View], Sequence[Section]]

    def __call__(self, view: View) -> Component | None:
        sections = self.build(view)
        if not sections:
            return None
        return Sections(html=sections_html(sections), figures=sections_figures(sections), templates=TEMPLATES)


def content(build: Callable[[View], Sequence[Section]]) -> Content:
    return Content(build)


def page_sections(page: Page, view: View) -> Iterator[Section]:
    """All that a page says, without its controls, built as it is asked for."""
    for part in page.sections:
        if isinstance(part, Content):
            yield from part.build(view)
