"""Writing to the terminal, with progress. Users' text is never read as markup, and cannot carry control codes."""

import json
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from rich import box
from rich import progress as bars
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

if TYPE_CHECKING:
    from forestlab.sweeps.progress import OnProgress, Progress
    from forestlab.sweeps.result import SweepResult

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


def fit_and_print(
    function: Callable[..., "SweepResult"], *arguments: Any, store: str | None, as_json: bool, **options: Any
) -> None:
    with showing_progress(store) as progress:
        result = function(*arguments, store=store, progress=progress, **options)
    from forestlab.cli.summary import print_result

    print_result(result, store=store, as_json=as_json, brief=True)


@contextmanager
def showing_progress(store: str | None = None) -> Iterator["OnProgress"]:
    """A bar on a terminal, or an occasional line in a log. If the sweep is stopped, say how to resume it."""
    try:
        with _bar() if err.is_interactive else _lines() as progress:
            yield progress
    except BaseException as error:
        if notes := getattr(error, "__notes__", []):
            from forestlab.cli.summary import store_flag

            notes[:] = [note + store_flag(store) if "forestlab resume" in note else note for note in notes]
        if isinstance(error, KeyboardInterrupt | SystemExit):
            tell(" ".join(notes) or "Nothing was logged.", label="Interrupted.", style="yellow")
        raise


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
            total = 1 if state.done else None
            bar.update(
                task, description=text(state.message).plain, completed=state.fraction, total=total, left=_left(state)
            )

        yield update


@contextmanager
def _lines() -> Iterator["OnProgress"]:
    last = 0.0

    def update(state: "Progress") -> None:
        nonlocal last
        if state.sweep_id and time.monotonic() - last >= LOG_SECONDS:
            last = time.monotonic()
            done = f"Sweep {state.sweep_id[:8]}: {state.done:,} of {state.total:,} trees"
            tell(", ".join(filter(None, [done, _left(state)])))

    yield update


def _left(state: "Progress") -> str:
    if not state.seconds_left:
        return ""
    minutes, seconds = divmod(round(state.seconds_left), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours} h {minutes:02} min left"
    return f"{minutes} min {seconds:02} s left" if minutes else f"{max(seconds, 1)} s left"
