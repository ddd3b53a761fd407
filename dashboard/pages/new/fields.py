"""The form's fields, one for each parameter that has a place in it."""

from collections.abc import Mapping
from typing import Any

import dash_bootstrap_components as dbc
from dash import html

from forestlab.parameters import PARAMETERS, Parameter

from ...frame import controls
from ...frame.view import View
from ...options import as_text

TYPING_PAUSE_MS = 250  # long enough that a half-typed list is seldom refused


def placed(*places: str) -> list[str]:
    return [name for name, parameter in PARAMETERS.items() if parameter.form in places]


def control(view: View, parameter: Parameter, default: Any, choices: Mapping[str, str] | None = None) -> html.Label:
    """`choices` are for a parameter whose values depend on the table."""
    tie = controls.bound(parameter.name, as_text(default))
    value = view.query.get(parameter.name, tie["default"])
    choices = choices or _choices(parameter)
    entry: Any
    if choices:
        entry = controls.dropdown(tie, value if value in choices else "", choices)
    else:
        # A change in how the table is read means reading it again, so that waits until the field is left.
        pause = True if parameter.form == "reading" else TYPING_PAUSE_MS
        entry = dbc.Input(id=tie, value=value, type="text", placeholder=parameter.automatic, debounce=pause, size="sm")
    example = f" As in {parameter.example}." if parameter.example else ""
    return controls.labelled(parameter.title, entry, parameter.help + example if parameter.form else "")


def _choices(parameter: Parameter) -> Mapping[str, str] | None:
    if isinstance(parameter.default, bool):
        return {"1": "Yes", "0": (parameter.automatic or "no").capitalize()}
    if parameter.choices and parameter.default is None:
        return {"": (parameter.automatic or "automatic").capitalize(), **parameter.choices}
    return parameter.choices
