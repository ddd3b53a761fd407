"""Writing to the terminal. Users' text is never read as markup, and cannot carry control codes."""

import json
import re
import sys
from collections.abc import Iterable
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

out = Console(markup=False, highlight=False, emoji=False)
err = Console(markup=False, highlight=False, emoji=False, stderr=True)

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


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
