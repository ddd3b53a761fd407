"""Controls whose values live in the address, and buttons that start jobs.

A control writes its value to the address, and the sections that read that name are drawn again. The control itself
does not count as reading it, so it keeps the focus as long as it has a section apart from those that it drives.
"""

import json
from collections.abc import Iterable, Mapping
from typing import Any

import dash_bootstrap_components as dbc
from dash import html

from .view import View, bounded

TYPING_PAUSE_MS = 90


def bound(name: str, default: object) -> dict[str, str]:
    """The id that ties any component's `value` to a name in the address. The default is left out of the address."""
    if isinstance(default, bool):
        default = int(default)
    return {"param": name, "default": "" if default is None else str(default)}


def toolbar(*controls: Any) -> html.Div:
    return html.Div([control for control in controls if control is not None], className="toolbar")


def segmented(view: View, name: str, label: str, options: Mapping[str, str], default: str | None = None) -> Any:
    """One of a few `options` (value: label). Read it with `view.choice`."""
    default = next(iter(options)) if default is None else default
    value = _one_of(view, name, options, default)
    return _group(label, dbc.RadioItems(id=bound(name, default), value=value, **_buttons(options)))


def toggles(view: View, name: str, label: str, options: Mapping[str, str], default: Iterable[str]) -> Any:
    """Any of a few `options`. Read it with `view.choices`."""
    initial = ",".join(default)
    value = [part for part in view.query.get(name, initial).split(",") if part in options]
    return _group(label, dbc.Checklist(id=bound(name, initial), value=value, **_buttons(options)))


def select(view: View, name: str, label: str, options: Mapping[str, str], default: str | None = None) -> Any:
    """One of many `options`. Read it with `view.choice`."""
    default = next(iter(options)) if default is None else default
    value = _one_of(view, name, options, default)
    return labelled(label, dropdown(bound(name, default), value, options))


def dropdown(tie: dict[str, str], value: str, options: Mapping[str, str]) -> dbc.Select:
    # dbc.Select shows its placeholder, not our option, for the empty value.
    return dbc.Select(id=tie, value=value, options=as_options(options), placeholder=options.get("", ""), size="sm")


def switch(view: View, name: str, label: str, default: bool = False) -> Any:
    """Read it with `view.flag`."""
    value = view.query.get(name, str(int(default))) == "1"
    return dbc.Switch(id=bound(name, default), value=value, label=label, class_name="control-switch")


def number(view: View, name: str, label: str, default: float | None, *, min: float, max: float, **more: Any) -> Any:
    """Read it with `view.number` and the same bounds. `more` is for dbc.Input: step=1, placeholder.

    The box shows the number that is in use, or says that it does not.
    """
    tie, used, whole = bound(name, default), bounded(view.query.get(name, ""), min, max), more.get("step") == 1
    value = tie["default"] if used is None else str(int(used) if whole or used % 1 == 0 else used)
    entry = _input(tie, value, **{"type": "number", "min": min, "max": max, "step": "any", **more})
    fault = f"Not used: give a {'whole ' * whole}number from {min:,} to {max:,}."
    return labelled(label, html.Span([entry, html.Span(fault, className="control-range")]))


def search(view: View, name: str, label: str, placeholder: str = "") -> Any:
    """Read it with `view.text`."""
    return labelled(label, _input(bound(name, None), view.query.get(name, ""), type="search", placeholder=placeholder))


def job_button(label: str, order: str, *, primary: bool = False, title: str | None = None, **arguments: Any) -> Any:
    """Queues a job of one of `forestlab.dashboard.jobs.ORDERS`; the tray shows the rest."""
    return action_button(label, "job", {"order": order, "arguments": arguments}, primary=primary, title=title)


def action_button(label: Any, action: str, detail: Any = None, *, primary: bool = False, **attributes: Any) -> Any:
    """Calls `forestlab.actions[action](detail)` in the browser, with no Dash callback."""
    attributes = {"className": button_class(primary), **attributes}
    attributes |= {"data-action": action, "data-detail": json.dumps(detail)}
    return html.Button(label, type="button", **attributes)


def upload_button(label: str, name: str, *, primary: bool = False) -> Any:
    """Uploads a file that is chosen or dropped on it, as a sweep's "data" or "test" file, or as "rows" to predict."""
    return action_button(label, "upload", name, primary=primary, **takes_file(name))


def takes_file(name: str) -> dict[str, Any]:
    return {"data-drop": name}


def link_button(label: str, href: str, *, primary: bool = False, **attributes: Any) -> html.A:
    return html.A(label, href=href, className=button_class(primary), **attributes)


def button_class(primary: bool = False) -> str:
    return "btn btn-sm " + ("btn-primary" if primary else "btn-quiet")


def labelled(label: str, control: Any, hint: str = "") -> html.Label:
    below = [html.Span(hint, className="control-hint")] if hint else []
    return html.Label([html.Span(label, className="control-label"), control, *below], className="control")


def as_options(options: Mapping[str, str]) -> Any:
    return [{"value": value, "label": label} for value, label in options.items()]


def _one_of(view: View, name: str, options: Mapping[str, str], default: str) -> str:
    value = view.query.get(name, default)
    return value if value in options else default


def _input(tie: dict[str, str], value: str, **attributes: Any) -> dbc.Input:
    return dbc.Input(id=tie, value=value, debounce=TYPING_PAUSE_MS, size="sm", **attributes)


def _buttons(options: Mapping[str, str]) -> dict[str, Any]:
    return {"options": as_options(options), "class_name": "segmented", "input_class_name": "btn-check"}


def _group(label: str, control: Any) -> html.Fieldset:
    return html.Fieldset([html.Legend(label, className="control-label"), control], className="control")
