"""How a page is declared, and what its sections may know: the store, the chosen runs and the values in the address."""

import math
import secrets
import zlib
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from urllib.parse import parse_qsl, urlencode

from dash import Dash
from flask import request

from forestlab.io.sources import Source
from forestlab.records import Run, Sweep
from forestlab.store import Store

from .. import workspace
from . import selection
from .selection import Selection

SELECTION = "@selection"
STORE = "@store"
THEME = "@theme"
PENDING = "@pending"
ANY = "*"


def bounded(text: str, low: float, high: float) -> float | None:
    try:
        value = float(text)
    except ValueError:
        return None
    return min(max(value, low), high) if math.isfinite(value) else None


def reveal_of(sweeps: Iterable[Sweep], blind: Sweep) -> Sweep | None:
    """The first of `sweeps` that has finished revealing a blind one's test results."""
    return next((one for one in sweeps if one.reveals(blind) and one.status == "finished"), None)


class View:
    """One request. It notes what is read from it, so that the frame knows when to draw a section again."""

    def __init__(
        self,
        store: Store,
        search: str = "",
        *,
        mlflow: bool = False,
        dark: bool = False,
        touch: bool = False,
        printed: bool = False,
        waits: bool = False,
        files: Sequence[Source] = (),
    ) -> None:
        self.store = store
        self.mlflow = mlflow  # whether there is an MLflow UI to link to
        self.touch = touch  # whether the visitor points with a finger
        self.printed = printed  # whether it is for the report, which has no controls
        self.waits = waits  # whether it is for a download, which cannot `ask_again`
        self.files = tuple(files)  # the original tables, which only a command or a call can name, never an address
        self._theme = "dark" if dark else "light"
        self.query: Mapping[str, str] = dict(parse_qsl(search.removeprefix("?"), keep_blank_values=True))
        self.read: set[str] = set()

    @property
    def theme(self) -> str:
        self.read.add(THEME)
        return self._theme

    @property
    def selection(self) -> Selection:
        self.read.add(SELECTION)
        return self._selection

    @property
    def runs(self) -> list[Run]:
        """The chosen runs, sweep by sweep in grid order."""
        return list(self.selection.runs)

    @property
    def sweeps(self) -> list[Sweep]:
        """The sweeps that the chosen runs belong to."""
        return list(self.selection.sweeps)

    def all_sweeps(self, *, deleted: bool = False) -> list[Sweep]:
        """Every sweep and study, newest first. The section that asks follows the store from then on."""
        self.read.add(STORE)
        self.state(STORE)  # Taken before the reading, so that a change in between is seen next time.
        return self.store.sweeps(deleted=deleted)

    def reveal_of(self, sweep: Sweep) -> Sweep | None:
        return reveal_of(self.all_sweeps(), sweep)

    def ask_again(self) -> None:
        """Have the browser ask for this section again in a moment, since it waits for something."""
        self.read.add(PENDING)

    def text(self, name: str, default: str = "") -> str:
        self.read.add(name)
        return self.query.get(name, default)

    def choice(self, name: str, allowed: Collection[str], default: str | None = None) -> str:
        """One of `allowed`; for anything else the default, which is the first unless given."""
        value = self.text(name)
        if value in allowed:
            return value
        return next(iter(allowed)) if default is None else default

    def choices(self, name: str, allowed: Collection[str], default: Iterable[str]) -> list[str]:
        """Some of `allowed`, in its order. Values hold no comma."""
        chosen = self.text(name, ",".join(default)).split(",")
        return [value for value in allowed if value in chosen]

    def flag(self, name: str, default: bool = False) -> bool:
        return self.text(name, "1" if default else "0") == "1"

    def number(self, name: str, low: float = -math.inf, high: float = math.inf) -> float | None:
        """A number brought within the bounds, or None if the address holds none."""
        return bounded(self.text(name), low, high)

    def group(self, prefix: str) -> dict[str, str]:
        """The values whose names begin with `prefix`, by the rest of their names."""
        self.read.add(prefix + ANY)
        return self._group(prefix)

    def costs(self) -> dict[str, str]:
        """What the address says of the cost of a miss, for a link to carry on."""
        return {name: text for name in ("cost_ratio", "class") if (text := self.text(name))}

    def link(self, path: str, chosen: Iterable[Sweep | Run] | None = None, **values: object) -> str:
        """The address of a page, with the present selection or with `chosen`. Use it as an `html.A`'s href."""
        kept = {"runs": self.selection.text if chosen is None else selection.encode(chosen)}
        if chosen is None and path != "/new":  # The form has options of these names. See also assets/router.js.
            kept["tolerance"] = self.text("tolerance")
            if str(values.get("group", 0)) == self.text("group", "0"):
                kept |= self.costs()
        query = urlencode({name: text for name, text in kept.items() if text} | values, safe=",")
        return f"{path}?{query}" if query else path

    def mlflow_link(self, item: Sweep | Run) -> str | None:
        """An address that waits for the MLflow UI to be up, then leads to the item's page there."""
        return f"/mlflow/{item.id}" if self.mlflow else None

    def state(self, name: str) -> str | None:
        """The present value of something that a section has read."""
        if name == SELECTION:
            return str(zlib.crc32(f"{self._selection.text} {self._selection.signature}".encode()))
        if name == PENDING:
            return secrets.token_hex(4)
        if name == THEME:
            return self._theme
        if name.endswith(ANY):
            return repr(self._group(name.removesuffix(ANY)))
        return self._revision if name == STORE else self.query.get(name)

    def _group(self, prefix: str) -> dict[str, str]:
        return {name.removeprefix(prefix): value for name, value in self.query.items() if name.startswith(prefix)}

    @cached_property
    def _revision(self) -> str:
        return self.store.revision()

    @cached_property
    def _selection(self) -> Selection:
        return selection.resolve(self.store, self.query.get("runs"))


def requested_view() -> View:
    """For a route that takes a page's own query."""
    return View(workspace.current().store, request.query_string.decode(errors="replace"), waits=True)


# Returns Dash children: a component, a list of them, or None.
DrawSection = Callable[[View], Any]


@dataclass(frozen=True, kw_only=True)
class Page:
    """A stack of sections. Each is drawn again only when something that it read from its `View` has changed."""

    path: str
    title: str
    sections: Sequence[DrawSection]
    compares: bool = True  # shows the selection bar, and an empty state in place of the sections when no run is chosen
    setup: Callable[[Dash, Store], None] | None = None  # registers the page's own callbacks and routes
