"""Runs with chosen numbers, and fitted runs with one thing changed."""

from dataclasses import replace

import numpy as np
import pandas as pd

from forestlab.store import MissingArtifactError


def with_tables(run, **tables):
    """A copy of a run with some tables replaced; None stands for a lost file."""

    def table(name):
        if name not in tables:
            return run.table(name)
        if tables[name] is None:
            raise MissingArtifactError(f"{name} is lost")
        return tables[name]

    return replace(run, table=table)


def with_sweep(runs, **fields):
    sweep = replace(runs[0].sweep, **fields)
    return [replace(run, sweep=sweep) for run in runs]


def with_curve(run, error):
    """`error` is (repeats, trees). The predictions go, so that the curve alone decides."""
    error = np.atleast_2d(error)
    repeat, trees = np.indices(error.shape).reshape(2, -1)
    columns = {"repeat": repeat, "trees": trees + 1, "oob_error": error.ravel(), "oob_coverage": 1.0}
    changed = with_tables(run, curves=pd.DataFrame(columns | {"oob_loss": error.ravel()}), predictions=None)
    return replace(changed, settings=replace(run.settings, trees=error.shape[1]))


def with_importances(run, features, *, se=0.001, **methods):
    """Each method's values are (repeats, features)."""
    rows = [
        {"repeat": repeat, "method": method, "feature": name, "value": value, "sd": 0.1, "se": se, "df": 127.0}
        for method, values in methods.items()
        for repeat, one in enumerate(np.atleast_2d(values))
        for name, value in zip(features, one, strict=True)
    ]
    return with_tables(run, importances=pd.DataFrame(rows))


def scored(run, part, repeat=None):
    frame = run.table("predictions")
    frame = frame[frame["part"] == part]
    return frame if repeat is None else frame[frame["repeat"] == repeat]


def loss_matrix(run, part):
    """(rows, repeats), worked out with pandas, independently of the code under test."""
    frame = scored(run, part)
    wrong = (frame.truth - frame.prediction) ** 2 if run.sweep.task == "regression" else frame.truth != frame.prediction
    return frame.assign(loss=wrong.astype(float)).pivot(index="row", columns="repeat", values="loss")


def named(runs, name):
    return next(run for run in runs if run.name == name)
