"""A progress bar in a notebook's cell, for a call that is given no `progress` of its own."""

import sys
import time
from collections.abc import Callable
from functools import wraps
from html import escape
from threading import current_thread, main_thread
from typing import Any, ParamSpec, TypeVar

from forestlab.sweeps.progress import Progress
from forestlab.wording import time_left

P = ParamSpec("P")
Result = TypeVar("Result")
PAUSE_SECONDS = 0.5  # before the bar appears, and between its updates


def shows_progress(function: Callable[P, Result]) -> Callable[P, Result]:
    @wraps(function)
    def call(*arguments: P.args, **options: P.kwargs) -> Result:
        if options.get("progress") is not None or not _in_a_cell():
            return function(*arguments, **options)
        options["progress"] = bar = _Bar()
        try:
            return function(*arguments, **options)
        finally:
            bar.remove()

    return call


def _in_a_cell() -> bool:
    """IPython in a terminal has no kernel, and cannot redraw what it has shown."""
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel") and current_thread() is main_thread()


class _Bar:
    def __init__(self) -> None:
        self._shown: Any = None
        self._last = time.monotonic()

    def __call__(self, state: Progress) -> None:
        if time.monotonic() - self._last < PAUSE_SECONDS:
            return
        self._last = time.monotonic()
        line = " · ".join(filter(None, [state.message, time_left(state.seconds_left)]))
        so_far = f"<p><b>Provisional:</b> {escape(' '.join(state.provisional))}</p>" if state.provisional else ""
        bar = f'<progress value="{state.fraction:.3f}"></progress> {escape(line)}{so_far}'
        content = {"text/html": f'<div class="tex2jax_ignore mathjax_ignore">{bar}</div>', "text/plain": line}
        if self._shown:
            self._shown.update(content, raw=True)
        else:
            self._shown = sys.modules["IPython"].display.display(content, raw=True, display_id=True)

    def remove(self) -> None:
        if self._shown:
            self._shown.update({"text/html": "", "text/plain": ""}, raw=True)
