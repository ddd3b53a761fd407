"""What stands in for content that is absent or cannot be shown."""

from typing import Any, Literal

import dash_bootstrap_components as dbc
from dash import html

Tone = Literal["info", "good", "warning", "danger"]


def empty(title: str, text: str, *actions: Any, whole_page: bool = False) -> html.Div:
    heading = html.H1 if whole_page else html.H2
    buttons = html.Div(list(actions), className="actions") if actions else None
    return html.Div([heading(title), html.P(text), buttons], className="empty")


def notice(children: Any, tone: Tone = "info", *actions: Any) -> dbc.Alert:
    colour = "success" if tone == "good" else tone
    return dbc.Alert([html.Div(children), *actions], color=colour, fade=False, class_name=f"notice notice-{tone}")
