"""A Jinja template as one Dash component, for lists and forms whose hundreds of elements would slow the renderer."""

from typing import Any

from dash.development.base_component import Component
from flask import render_template


class Rendered(Component):
    """Its React side is in assets/markup.js."""

    _namespace = "forestlab"
    _type = "Rendered"
    _prop_names = ["html"]  # noqa: RUF012 (Dash declares these as instance variables)
    _valid_wildcard_attributes = []  # noqa: RUF012


def rendered(template: str, **values: Any) -> Rendered:
    """Values are escaped. A field with `data-param` writes to the address, as a bound control does."""
    return Rendered(html=render_template(template, **values))
