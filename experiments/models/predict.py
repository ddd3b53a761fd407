"""Score new rows with a run's model."""

import logging
import os
from concurrent.futures import ThreadPoolExecutor

import pandas as pd

from experiments.data import Source, read_features
from experiments.data.limits import require_memory
from experiments.errors import ForestlabError
from experiments.forest.arrays import Floats
from experiments.models.choice import Id, StoreLike, choose_run
from experiments.models.labels import label_values
from experiments.models.output import check_output, save_csv
from experiments.models.regrown import Regrown
from experiments.models.votes import Votes
from experiments.records import Run
from experiments.report import DataReport
from experiments.sweeps.tables import own_units
from experiments.sweeps.threads import thread_count

BYTES_PER_OUTPUT = 24  # the sums, their means, and the table


def predict(
    id: Id,
    data: Source,
    output: str | os.PathLike[str] | None = None,
    *,
    store: StoreLike = None,
    jobs: int | None = None,
) -> pd.DataFrame:
    """A row for each row of a raw file or a DataFrame: its identifiers, `prediction`, and `p_<label>` for each class.

    A sweep stands for its recommended run. `output` names a CSV file to write too.
    The result's `attrs` hold `run_id`, `run_name` and `notices`, which are also logged as warnings.
    """
    if not isinstance(data, str | os.PathLike | pd.DataFrame):
        raise ForestlabError(f"The rows to predict must be a file or a DataFrame; got {type(data).__name__}.")
    threads = thread_count(jobs)
    path = None if output is None else check_output(output, data)
    opened, run = choose_run(id, store)
    report = _asking_only_for_used(run)
    X, identifiers, notices = read_features(_flags_as_numbers(data, report), report)
    for notice in notices:
        logging.getLogger("forestlab").warning(notice.message)

    outputs = max(len(report.classes), 1)
    require_memory(BYTES_PER_OUTPUT * len(X) * outputs, f"Predicting {len(X):,} rows")
    votes = Votes(X, outputs)
    with ThreadPoolExecutor(threads) as pool:
        for batch in Regrown(opened, run).batches(pool, threads):
            votes.add(batch, pool)

    frame = _beside(_as_given(identifiers, data), _answers(votes.means(), report))
    if path:
        save_csv(frame, path)
    frame.attrs = {"run_id": run.run_id, "run_name": run.name, "notices": [notice.message for notice in notices]}
    return frame


def _asking_only_for_used(run: Run) -> DataReport:
    """New rows need not have the features that the run left out."""
    details = run.sweep.details
    unused = {column.name for column in details.report.features}.difference(details.features)
    columns = (c.model_copy(update={"role": "ignored"}) if c.name in unused else c for c in details.report.columns)
    return details.report.model_copy(update={"columns": tuple(columns)})


def _flags_as_numbers(data: Source, report: DataReport) -> Source:
    """scikit-learn reads True as 1, so a tracked model may have been fitted on the columns of `get_dummies`."""
    if not isinstance(data, pd.DataFrame):
        return data
    numeric = {column.name for column in report.features if column.role == "numeric"}
    flags = [name for name, dtype in data.dtypes.items() if dtype.kind == "b" and str(name) in numeric]
    return data.astype(dict.fromkeys(flags, float)) if flags else data


def _as_given(identifiers: pd.DataFrame, data: Source) -> pd.DataFrame:
    """A DataFrame keeps its index and its identifiers' types, so that the result joins back to it."""
    if not isinstance(data, pd.DataFrame):
        return identifiers
    own = {name: data[name].array for name in identifiers if isinstance(data.get(name), pd.Series)}
    return pd.DataFrame({name: own.get(name, cells.array) for name, cells in identifiers.items()}, index=data.index)


def _answers(output: Floats, report: DataReport) -> pd.DataFrame:
    if not report.classes:
        return pd.DataFrame({"prediction": own_units(output[:, 0], report.target_column)})
    answers = pd.DataFrame(output, columns=[f"p_{label}" for label in report.classes])
    answers.insert(0, "prediction", label_values(report.classes)[output.argmax(axis=1)])
    return answers


def _beside(identifiers: pd.DataFrame, answers: pd.DataFrame) -> pd.DataFrame:
    clashes = {name: f"{name} (input)" for name in identifiers.columns.intersection(answers.columns)}
    return pd.concat([identifiers.rename(columns=clashes), answers.set_axis(identifiers.index)], axis=1)
