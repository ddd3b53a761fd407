"""Score new rows with a run's model."""

import logging
import os
import time
from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from forestlab import spelling
from forestlab.arrays import Features
from forestlab.conclusions.intervals import coverage_warning
from forestlab.conclusions.reasons import explained_class
from forestlab.data.loading import read_features
from forestlab.io.sources import Given, Source, as_source
from forestlab.io.writing import check_output, save_csv
from forestlab.memory import thread_count
from forestlab.models.decision import decision_notice
from forestlab.models.final import model_to_use
from forestlab.models.intervals import check_interval
from forestlab.models.model import Model, Tick, require_trees
from forestlab.models.regrowing import asking_only_for_used, choose_run
from forestlab.records import Run
from forestlab.sweeps.final import can_refit, model_sentence
from forestlab.sweeps.lookup import Id, StoreLike
from forestlab.sweeps.notebook import shows_progress
from forestlab.sweeps.progress import OnProgress, Progress

ALL_ROWS_HINT = " --all-rows (in Python, all_rows=True) refits it on every one."


class NewRows(NamedTuple):
    X: Features
    carried: pd.DataFrame  # the identifiers, and the columns that were asked for
    notices: list[str]

    def beside(self, answers: pd.DataFrame) -> pd.DataFrame:
        clashes = {name: f"{name} (input)" for name in self.carried.columns.intersection(answers.columns)}
        return pd.concat([self.carried.rename(columns=clashes), answers], axis=1)


def read_rows(run: Run, data: Source, with_columns: str | Sequence[str] | None = None) -> NewRows:
    last_time = run.sweep.details.last_time if run.kind.has_trees or run.kind.has_rounds else None  # a line goes on
    X, carried, found = read_features(data, asking_only_for_used(run), spelling.names(with_columns), last_time)
    return NewRows(X, carried, [notice.message for notice in found])  # a remedy is an option that only a sweep takes


@shows_progress
def predict(
    id: Id,
    data: Given,
    output: str | os.PathLike[str] | None = None,
    *,
    threshold: float | None = None,
    interval: float | None = None,
    explain: bool = False,
    all_rows: bool = False,
    with_columns: str | Sequence[str] | None = None,
    store: StoreLike = None,
    jobs: int | None = None,
    progress: OnProgress | None = None,
) -> pd.DataFrame:
    """A row for each row of a raw file or a DataFrame: its identifiers, `prediction`, and `p_<label>` for each class.

    A sweep stands for its recommended run. `output` names a CSV file to write too.
    `threshold` replaces the one that the sweep's cost ratio recommends. `with_columns` names input columns to carry
    along, or is "all".
    `interval`, such as 0.9, adds `lower` and `upper` in regression. `all_rows` uses the run's `refit` on every row.
    `explain` adds `base` and a `shap_<feature>` for each feature, which add up to what `attrs["explained"]` names.
    The result's `attrs` hold `run_id`, `run_name`, `train_rows`, `labelled_rows`, `positive`, `threshold` and
    `interval`, and in words `model` and `notices`, which are also logged.
    """
    data = as_source(data, "The rows to predict")
    threads = thread_count(jobs)
    path = None if output is None else check_output(output, data)
    opened, run = choose_run(id, store)
    if interval is not None:
        check_interval(run, interval)
    if explain:
        require_trees(run)
    run, decision = model_to_use(opened, run, id, all_rows=all_rows, threshold=threshold, jobs=jobs)
    model, details, rows = Model(opened, run, threads), run.sweep.details, read_rows(run, data, with_columns)
    notices = list(rows.notices)
    if rule := decision_notice(run, decision, id):
        notices.append(rule)
    if interval is not None:
        model.calibration.require(interval)
        notices += filter(None, [coverage_warning(run, interval)])
    for notice in [model_sentence(run) + (ALL_ROWS_HINT if can_refit(opened, run) else ""), *notices]:
        logging.getLogger("forestlab").warning(notice)

    tick = progress and _ticking(progress, run, "Predicting and explaining" if explain else "Predicting")
    answer = model.answer(rows.X, spread=interval is not None, explain=explain, tick=tick)
    frame = rows.beside(model.table(answer, decision, interval))
    if isinstance(data, pd.DataFrame):
        frame.index = data.index  # so that the result joins back to it
    if path:
        save_csv(frame, path)
    frame.attrs = {
        "run_id": run.run_id,
        "run_name": run.name,
        "model": model_sentence(run),
        "train_rows": details.n_train,
        "labelled_rows": details.n_train + details.n_test,
        "interval": interval and float(interval),
        "explained": _explained(run) if explain else None,
        "positive": decision and decision.positive,
        "threshold": decision and decision.threshold,
        "notices": notices,
    }
    return frame


def _explained(run: Run) -> str:
    """The column that the reasons add up to."""
    label = explained_class(run)
    return "prediction" if not run.sweep.profile.classes else "p_<prediction>" if label is None else f"p_{label}"


def _ticking(progress: OnProgress, run: Run, message: str) -> Tick:
    started, trees = time.monotonic(), run.settings.trees

    def tick(share: float) -> None:
        left = (time.monotonic() - started) * (1 - share) / share if share else None
        progress(Progress(None, round(share * trees), trees, left, message, share))

    return tick
