"""What the commands that fit have in common: a progress bar, a clean stop, and the summary."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from rich import progress as bars
from rich.table import Column

from experiments.cli.terminal import err, tell, text

if TYPE_CHECKING:
    from experiments.sweeps.progress import OnProgress, Progress
    from experiments.sweeps.result import SweepResult

LOG_SECONDS = 10


def fit_and_print(
    function: Callable[..., "SweepResult"], *arguments: Any, store: str | None, as_json: bool, **options: Any
) -> None:
    with showing_progress(store) as progress:
        result = function(*arguments, store=store, progress=progress, **options)
    from experiments.cli.summary import print_result

    print_result(result, store=store, as_json=as_json, brief=True)


@contextmanager
def showing_progress(store: str | None = None) -> Iterator["OnProgress"]:
    """A bar on a terminal, or an occasional line in a log. If the sweep is stopped, say how to resume it."""
    try:
        with _bar() if err.is_interactive else _lines() as progress:
            yield progress
    except BaseException as error:
        if notes := getattr(error, "__notes__", []):
            from experiments.cli.summary import store_flag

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
