"""What stands in for content that is absent or cannot be shown."""

from typing import Any, Literal

from dash import html

Tone = Literal["info", "good", "warning", "danger"]


def empty(title: str, text: str, *actions: Any) -> html.Div:
    buttons = html.Div(list(actions), className="actions") if actions else None
    return html.Div([html.H2(title), html.P(text), buttons], className="empty")


def notice(children: Any, tone: Tone = "info", *actions: Any) -> html.Div:
    return html.Div([html.Div(children), *actions], className=f"notice notice-{tone}")
