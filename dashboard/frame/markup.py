"""Our two Dash components, which keep large pages quick. Their React side is in assets/markup.js."""

from typing import Any

from dash.development.base_component import Component
from flask import render_template


class Rendered(Component):
    """HTML as one component, for lists, tables and forms whose hundreds of elements would slow the renderer."""

    _namespace = "forestlab"
    _type = "Rendered"
    _prop_names = ["html"]  # noqa: RUF012 (Dash declares these as instance variables)
    _valid_wildcard_attributes = []  # noqa: RUF012


class WhenSeen(Component):
    """Keeps the place of a `dcc.Graph` until it nears the screen, since a page may have one for each run."""

    _namespace = "forestlab"
    _type = "WhenSeen"
    _prop_names = ["children", "label", "height"]  # noqa: RUF012
    _valid_wildcard_attributes = []  # noqa: RUF012


def rendered(template: str, **values: Any) -> Rendered:
    """Values are escaped. A field with `data-param` writes to the address, as a bound control does."""
    return Rendered(html=render_template(template, **values))
