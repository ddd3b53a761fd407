"""One job's process. It reads an order on standard input, and writes a line of JSON for each change in its state."""

import json
import logging
import os
import signal
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import forestlab as fl
from forestlab.errors import ForestlabError
from forestlab.io.writing import csv_download
from forestlab.records import Sweep
from forestlab.store import open_store
from forestlab.studies.record import StudyResult, latest, missing
from forestlab.sweeps.progress import OnProgress, Progress
from forestlab.wording import count, time_left

from .frame.selection import home_of, sweep_address
from .options import by_label

REPORT_SECONDS = 0.15


class Download(NamedTuple):
    """What a job returns to have the tray offer a file."""

    name: str
    content: bytes
    message: str


def _studies(*, names: Sequence[str], progress: OnProgress, again: bool = False) -> Any:
    """Gives the last study's record, on which the dashboard opens. An earlier job may have run some meanwhile."""
    store = open_store()
    for name in names if again else missing(store, names):
        fl.run_study(name, store=store, progress=progress)
    return StudyResult(latest(store.sweeps())[names[-1]], store)


def _needed(*, id: str, progress: OnProgress) -> Any:
    """Gives the job's own record, which leads to the Features page."""
    job = fl.needed(id, progress=progress).sweep.needed
    return fl.show(job.sweep_id if job else id)


def _effects(*, ids: Sequence[str], **options: Any) -> Any:
    """Gives the job's own record, which leads to the Effects page."""
    return fl.show(fl.effects(*ids, **options).sweep.effect_jobs[-1].sweep_id)


def _export(*, id: str, cost_ratio: float | None, progress: OnProgress) -> Download:
    progress(Progress(None, 0, 0, None, "Growing the trees again"))
    with tempfile.TemporaryDirectory(prefix="forestlab-") as scratch:
        path = Path(scratch, "model.zip")
        model = fl.export(fl.show(id, cost_ratio=cost_ratio) if cost_ratio else id, path)
        message = f"The zip holds {model.run_name} and its card. It is also logged as {model.model_uri}."
        return Download(f"forestlab-{model.run_id[:8]}.zip", path.read_bytes(), " ".join([message, *model.notices]))


def _explain(*, id: str, data: str, progress: OnProgress, **options: Any) -> Download:
    frame = fl.predict(id, data, explain=True, with_columns="all", progress=progress, **options)
    message = f"The file holds {count(len(frame), 'prediction')} by {frame.attrs['run_name']}, with their reasons."
    return Download("predictions.csv", csv_download(frame), message)


WORK: dict[str, Callable[..., Any]] = {
    "sweep": fl.sweep,
    "rerun": fl.rerun,
    "reveal": fl.reveal,
    "resume": fl.resume,
    "refit": fl.refit,
    "needed": _needed,
    "effects": _effects,
    "studies": _studies,
    "export": _export,
    "explain": _explain,
}


class Reporter(logging.Handler):
    def __init__(self, output: TextIO) -> None:
        super().__init__()
        self._output = output
        self._last = self._share = 0.0
        self._delay = ""  # shown until the work moves on

    def emit(self, record: logging.LogRecord) -> None:
        """No terminal shows a job's log, so the tray says when it waits for the compiler."""
        if record.module == "jit":
            self._delay = record.getMessage()
            self.send(message=self._delay)

    def send(self, **news: Any) -> None:
        print(json.dumps(news) + "\n", end="", file=self._output, flush=True)  # in one write, as any thread may log

    def progress(self, progress: Progress) -> None:
        if time.monotonic() - self._last < REPORT_SECONDS:
            return
        self._last = time.monotonic()
        trees = f"{progress.done:,} of {progress.total:,} trees" if progress.total else ""
        if progress.fraction > self._share:
            self._share, self._delay = progress.fraction, ""
        link = {"link": sweep_address(progress.sweep_id)} if progress.sweep_id else {}
        lines = [" · ".join(filter(None, [progress.message, trees, time_left(progress.seconds_left)])), self._delay]
        lines += [f"Provisional: {text}" for text in progress.provisional[:2]]
        self.send(message="\n".join(filter(None, lines)), share=progress.fraction, **link)

    def finish(self, sweep: Sweep) -> None:
        message, tone = "Finished.", "good"
        if sweep.rerun_kind == "repeat" and sweep.identical:
            message = "The numbers are identical to the original's."
        elif sweep.rerun_kind == "repeat" and sweep.identical is False:
            message, tone = " ".join(["The numbers differ from the original's.", *sweep.differences]), "warning"
        self.send(state="finished", message=message, tone=tone, link=home_of(sweep))


def main() -> None:
    # Cancel sends SIGTERM. As an interrupt, it lets the sweep mark itself interrupted and keep its finished runs.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    order = json.load(sys.stdin)
    reporter = Reporter(sys.stdout)
    logging.getLogger("forestlab").addHandler(reporter)
    try:
        with redirect_stdout(sys.stderr):
            result = WORK[order["work"]](**order["arguments"], progress=reporter.progress)
    except ForestlabError as error:
        reporter.send(state="failed", message=by_label(error.message), tone="danger")
    except (KeyboardInterrupt, BrokenPipeError):  # It was cancelled, or the server is gone.
        os._exit(1)  # The store is in order by now, and a plain exit would wait for the fits under way.
    else:
        if isinstance(result, Download):
            Path(order["path"]).write_bytes(result.content)
            reporter.send(state="finished", message=result.message, tone="good", file=result.name)
        else:
            reporter.finish(result.sweep)


if __name__ == "__main__":
    main()
