"""The form's choice of which rows are held out together. One field stands for three options that exclude each other."""

from collections.abc import Iterable
from typing import Any

from dash import html

from forestlab.errors import ForestlabError
from forestlab.parameters import PARAMETERS
from forestlab.profile import DataProfile
from forestlab.sweeps.spec import SweepSpec
from forestlab.wording import count

from ...frame import controls, sweep_parts
from ...frame.view import View
from ...options import BY_COLUMN, HOLD_OUT
from . import fields

WAYS = {"auto": "Automatic", "independent": "Independent rows", "group": "Whole groups", "time": "The latest rows"}


def _way(base: SweepSpec) -> str:
    return next((way for way in (*BY_COLUMN, "independent") if getattr(base, way)), "auto")


def options(view: View, base: SweepSpec) -> dict[str, Any]:
    """Those that differ from `base`."""
    way = view.choice(HOLD_OUT, WAYS, _way(base))
    chosen: dict[str, Any] = (
        {} if way == _way(base) else {"independent": way == "independent", **dict.fromkeys(BY_COLUMN)}
    )
    if way in BY_COLUMN:
        chosen[way] = view.text(way, getattr(base, way) or "")
        if not chosen[way]:
            raise ForestlabError(f"Choose the {PARAMETERS[way].label}.")
    return {name: value for name, value in chosen.items() if value != getattr(base, name)}


def entries(view: View, base: SweepSpec, columns: Iterable[str]) -> list[html.Label]:
    way = view.choice(HOLD_OUT, WAYS, _way(base))
    found = [controls.select(view, HOLD_OUT, "Hold out", WAYS, _way(base))]
    if way in BY_COLUMN:
        choices = {"": "Choose a column…"} | {name: name for name in columns}
        found.append(fields.control(view, PARAMETERS[way], getattr(base, way), choices))
    return found


def verdict(profile: DataProfile) -> Any:
    """What will be held out, and why. It stands out where the choice was not the user's."""
    validation = profile.validation
    groups, copies = (
        validation.noun or f"values of {validation.column}",
        ", each with its copies" * bool(validation.copies),
    )
    what = {
        "groups": f"Whole {groups} will be held out.",
        "time": f"The latest rows by {validation.column} will be held out.",
        "rows": f"Random rows will be held out{copies}.",
    }[validation.kind]
    if profile.test_rows:
        within = {
            "groups": f"whole {groups} that a tree did not see",
            "time": f"forecasts within this table, along {validation.column}",
            "rows": f"rows that a tree did not see{copies}",
        }[validation.kind]
        what = f"The test file gives the {count(profile.test_rows, 'test row')}. Choices are made on {within}."
    if validation.chosen:
        return sweep_parts.notice([html.Strong(what), f" {validation.reason}"], "good")
    return html.P(f"{what} {validation.reason}", className="muted")
