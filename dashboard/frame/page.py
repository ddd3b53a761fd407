"""How a page is declared."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from dash import Dash

from dashboard.frame.view import View
from experiments.tracking import Store

# Returns Dash children: a component, a list of them, or None.
Section = Callable[[View], Any]


@dataclass(frozen=True, kw_only=True)
class Page:
    """A stack of sections. Each is drawn again only when something that it read from its `View` has changed."""

    path: str
    title: str
    sections: Sequence[Section]
    compares: bool = True  # shows the selection bar, and an empty state in place of the sections when no run is chosen
    listed: bool = True  # appears in the navigation
    setup: Callable[[Dash, Store], None] | None = None  # registers the page's own callbacks and routes
