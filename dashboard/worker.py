"""One job's process. It reads an order on standard input, and writes a line of JSON for each change in its state."""

import json
import os
import signal
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from typing import Any, TextIO

import forestlab as fl
from forestlab.errors import ForestlabError
from forestlab.records import Sweep
from forestlab.sweeps.progress import OnProgress, Progress

from .frame.selection import home_of, sweep_address

REPORT_SECONDS = 0.15


def _studies(*, names: Sequence[str], progress: OnProgress) -> Any:
    """Gives the last study's result, which is the one that the dashboard opens on."""
    from forestlab.studies.study import run_study

    results = [run_study(name, progress=progress) for name in names]
    return results[-1]


TASKS: dict[str, Callable[..., Any]] = {
    "sweep": fl.sweep,
    "rerun": fl.rerun,
    "reveal": fl.reveal,
    "resume": fl.resume,
    "studies": _studies,
}


class Reporter:
    def __init__(self, output: TextIO) -> None:
        self._output = output
        self._last = 0.0

    def send(self, **news: Any) -> None:
        print(json.dumps(news), file=self._output, flush=True)

    def progress(self, progress: Progress) -> None:
        if time.monotonic() - self._last < REPORT_SECONDS:
            return
        self._last = time.monotonic()
        parts = [progress.message, f"{progress.done:,} of {progress.total:,} trees" if progress.total else ""]
        if progress.seconds_left is not None:
            parts.append(f"{_duration(progress.seconds_left)} left")
        link = {"link": sweep_address(progress.sweep_id)} if progress.sweep_id else {}
        self.send(message=" · ".join(filter(None, parts)), share=progress.fraction, **link)

    def finish(self, sweep: Sweep) -> None:
        message, tone = "Finished.", "good"
        if sweep.rerun_kind == "repeat" and sweep.identical:
            message = "The numbers are identical to the original's."
        elif sweep.rerun_kind == "repeat" and sweep.identical is False:
            message, tone = " ".join(["The numbers differ from the original's.", *sweep.differences]), "warning"
        self.send(state="finished", message=message, tone=tone, link=home_of(sweep))


def _duration(seconds: float) -> str:
    return f"{max(1, round(seconds))} s" if seconds < 90 else f"{round(seconds / 60):,} min"


def main() -> None:
    # Cancel sends SIGTERM. As an interrupt, it lets the sweep mark itself interrupted and keep its finished runs.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    order = json.load(sys.stdin)
    reporter = Reporter(sys.stdout)
    try:
        with redirect_stdout(sys.stderr):
            result = TASKS[order["task"]](**order["arguments"], progress=reporter.progress)
    except ForestlabError as error:
        reporter.send(state="failed", message=str(error), tone="danger")
    except KeyboardInterrupt:
        os._exit(1)  # The store is in order by now, and a plain exit would wait for the fits under way.
    else:
        reporter.finish(result if isinstance(result, Sweep) else result.sweep)


if __name__ == "__main__":
    main()
