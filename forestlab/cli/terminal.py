"""Writing to the terminal, with progress. Users' text is never read as markup, and cannot carry control codes."""

import json
import os
import re
import shlex
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from rich import box
from rich import progress as bars
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from forestlab.spelling import flag
from forestlab.wording import time_left

if TYPE_CHECKING:
    from forestlab.profile import Notice
    from forestlab.sweeps.progress import OnProgress, Progress

out = Console(markup=False, highlight=False, emoji=False)
err = Console(markup=False, highlight=False, emoji=False, stderr=True)
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
LOG_SECONDS = 10


def text(value: object, style: str = "") -> Text:
    return Text(_CONTROL.sub("\N{REPLACEMENT CHARACTER}", str(value)), style=style)


def tell(message: str, *, label: str = "", style: str = "") -> None:
    """A message on standard error, left for the terminal to wrap so that paths and commands can be copied."""
    err.print(
        Text.assemble((label, f"bold {style}"), " ", text(message)) if label else text(message, style), soft_wrap=True
    )


def table(*columns: str | Column) -> Table:
    return Table(
        *columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True, header_style="dim"
    )


def hanging(label: str, messages: Iterable[str], style: str) -> Table:
    """Messages that wrap clear of their label."""
    grid = Table.grid(Column(no_wrap=True), Column(overflow="fold"), padding=(0, 1))
    for message in messages:
        grid.add_row(text(label, style), text(message))
    return grid


def print_json(document: dict[str, Any]) -> None:
    sys.stdout.write(json.dumps(document, indent=2, allow_nan=False) + "\n")


def print_notices(notices: Sequence["Notice"]) -> None:
    if notices:
        out.print()
        out.print(hanging("!", map(with_flag, notices), "bold yellow"))


def with_flag(notice: "Notice") -> str:
    if notice.remedy is None:
        return notice.message
    values = ",".join(notice.remedy.shown_values)
    return f"{notice.message} ({flag(notice.remedy.option)}{values and ' ' + _quoted(values)})"


def store_flag(store: str | None) -> str:
    """What a suggested command needs to reach the same store. It never holds a password."""
    if store is None:
        return ""
    from forestlab.store import open_store

    return f" --store {_quoted(open_store(store).location if '://' in store else store)}"


def _quoted(argument: str) -> str:
    return subprocess.list2cmdline([argument]) if os.name == "nt" else shlex.quote(argument)


@contextmanager
def showing_progress(store: str | None = None) -> Iterator["OnProgress"]:
    """A bar on a terminal, or an occasional line in a log. If the sweep is stopped, say how to resume it."""
    try:
        with _bar() if err.is_interactive else _lines() as progress:
            yield _with_provisional(progress)
    except BaseException as error:
        if notes := getattr(error, "__notes__", []):
            notes[:] = [note + store_flag(store) if "forestlab resume" in note else note for note in notes]
        if isinstance(error, KeyboardInterrupt | SystemExit):
            tell(" ".join(notes) or "Nothing was logged.", label="Interrupted.", style="yellow")
        raise


def _with_provisional(progress: "OnProgress") -> "OnProgress":
    """Say each provisional answer once, above the bar."""
    said: set[str] = set()

    def update(state: "Progress") -> None:
        if news := [sentence for sentence in state.provisional if sentence not in said]:
            said.update(news)
            tell(" ".join(news), label="Provisional:", style="cyan")
        progress(state)

    return update


@contextmanager
def _bar() -> Iterator["OnProgress"]:
    columns = (
        bars.SpinnerColumn(style="green"),
        bars.TextColumn("{task.description}", markup=False, table_column=Column(width=24, no_wrap=True)),
        bars.BarColumn(bar_width=28, complete_style="green", pulse_style="green"),
        bars.TaskProgressColumn(text_format="{task.percentage:>3.0f}%"),
        bars.TextColumn("{task.fields[left]}", style="dim"),
    )
    with bars.Progress(*columns, console=err, transient=True, redirect_stdout=False, refresh_per_second=8) as bar:
        task = bar.add_task("Reading the data", total=None, left="")

        def update(state: "Progress") -> None:
            total, left = 1 if state.done else None, time_left(state.seconds_left)
            bar.update(task, description=text(state.message).plain, completed=state.fraction, total=total, left=left)

        yield update


@contextmanager
def _lines() -> Iterator["OnProgress"]:
    last = 0.0

    def update(state: "Progress") -> None:
        nonlocal last
        if state.sweep_id and time.monotonic() - last >= LOG_SECONDS:
            last = time.monotonic()
            done = f"Sweep {state.sweep_id[:8]}: {state.done:,} of {state.total:,} trees"
            tell(", ".join(filter(None, [done, time_left(state.seconds_left)])))

    yield update
