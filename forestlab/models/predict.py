"""Score new rows with a run's model."""

import logging
import os
from collections.abc import Sequence

import numpy as np
import pandas as pd

from forestlab import forest, spelling
from forestlab.conclusions.intervals import coverage_warning
from forestlab.data.loading import read_features
from forestlab.forest.jit import Features, Floats
from forestlab.io.sources import Given, as_source
from forestlab.io.writing import check_output, save_csv
from forestlab.limits import require_memory
from forestlab.measure.spread import RunningSpread
from forestlab.models.decision import Decision, decision_notice, label_values
from forestlab.models.final import model_to_use
from forestlab.models.intervals import calibration_for, check_interval
from forestlab.models.regrowing import Regrown, asking_only_for_used, choose_run, refit_rival
from forestlab.profile import DataProfile
from forestlab.records import Run
from forestlab.store import Store
from forestlab.sweeps.executors import thread_count
from forestlab.sweeps.final import can_refit, model_sentence
from forestlab.sweeps.lookup import Id, StoreLike
from forestlab.sweeps.outputs import own_units

BYTES_PER_OUTPUT = 24  # the sums, their means, and the table
ALL_ROWS_HINT = " --all-rows (in Python, all_rows=True) refits it on every one."


def predict(
    id: Id,
    data: Given,
    output: str | os.PathLike[str] | None = None,
    *,
    threshold: float | None = None,
    interval: float | None = None,
    all_rows: bool = False,
    with_columns: str | Sequence[str] | None = None,
    store: StoreLike = None,
    jobs: int | None = None,
) -> pd.DataFrame:
    """A row for each row of a raw file or a DataFrame: its identifiers, `prediction`, and `p_<label>` for each class.

    A sweep stands for its recommended run. `output` names a CSV file to write too.
    `threshold` replaces the one that the sweep's cost ratio recommends. `with_columns` names input columns to carry
    along, or is "all".
    `interval`, such as 0.9, adds `lower` and `upper` in regression. `all_rows` uses the run's `refit` on every row.
    The result's `attrs` hold `run_id`, `run_name`, `train_rows`, `labelled_rows`, `positive`, `threshold` and
    `interval`, and in words `model` and `notices`, which are also logged.
    """
    data = as_source(data, "The rows to predict")
    threads = thread_count(jobs)
    path = None if output is None else check_output(output, data)
    opened, run = choose_run(id, store)
    if interval is not None:
        check_interval(run, interval)
    run, decision = model_to_use(opened, run, id, all_rows=all_rows, threshold=threshold, jobs=jobs)
    profile, details = asking_only_for_used(run), run.sweep.details
    last_time = details.last_time if run.kind.has_trees or run.kind.has_rounds else None  # a line goes on
    X, carried, found = read_features(data, profile, spelling.names(with_columns), last_time)
    notices = [notice.message for notice in found]  # a remedy is an option of a sweep, which this cannot take
    if rule := decision_notice(run, decision, id):
        notices.append(rule)
    calibration = None if interval is None else calibration_for(opened, run, threads)
    if calibration and interval:
        calibration.require(interval)
        notices += filter(None, [coverage_warning(run, interval)])
    for notice in [model_sentence(run) + (ALL_ROWS_HINT if can_refit(opened, run) else ""), *notices]:
        logging.getLogger("forestlab").warning(notice)

    outputs = max(len(profile.classes), 1)
    require_memory(BYTES_PER_OUTPUT * len(X) * outputs, f"Predicting {len(X):,} rows")
    spread = RunningSpread(len(X)) if calibration else None
    answers = _answers(_output(opened, run, X, threads, spread), profile, decision)
    if calibration and interval and spread:
        sd = spread.sd() * profile.target_column.scale
        answers["lower"], answers["upper"] = calibration.bounds(answers["prediction"].to_numpy(), sd, interval)
    frame = _beside(carried, answers)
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
        "positive": decision and decision.positive,
        "threshold": decision and decision.threshold,
        "notices": notices,
    }
    return frame


def _output(store: Store, run: Run, X: Features, threads: int, spread: RunningSpread | None) -> Floats:
    if run.kind.is_rival:
        return refit_rival(store, run)[0](X)
    batches = Regrown(store, run).batches(threads)
    return forest.predict(spread.watching(batches, X) if spread else batches, X, threads)


def _answers(output: Floats, profile: DataProfile, decision: Decision | None) -> pd.DataFrame:
    if not profile.classes:
        return pd.DataFrame({"prediction": own_units(output[:, 0], profile.target_column)})
    chosen = output.argmax(axis=1)
    if decision:
        k = profile.classes.index(decision.positive)
        chosen = np.where(output[:, k] >= decision.threshold, k, 1 - k)
    answers = pd.DataFrame(output, columns=[f"p_{label}" for label in profile.classes])
    answers.insert(0, "prediction", label_values(profile.classes)[chosen])
    return answers


def _beside(carried: pd.DataFrame, answers: pd.DataFrame) -> pd.DataFrame:
    clashes = {name: f"{name} (input)" for name in carried.columns.intersection(answers.columns)}
    return pd.concat([carried.rename(columns=clashes), answers], axis=1)
