"""What a sweep logs: its fits' arrays as tables and metrics, in the data's own names, units and labels."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from forestlab.arrays import Rows
from forestlab.conclusions.held_out import held_out_part
from forestlab.data.splitting import Split
from forestlab.forest import Batch
from forestlab.forest.batch import find_leaves, goes_left
from forestlab.measure.association import associations
from forestlab.measure.measurement import Fit
from forestlab.measure.scores import confusion, score
from forestlab.profile import Column, DataProfile
from forestlab.records import Run
from forestlab.splits import name_splits
from forestlab.sweeps.inputs import SweepInputs
from forestlab.weights import Weights, at
from forestlab.wording import METHOD_NAMES

# The curves whose last point is a metric.
FINAL_VALUES = ("oob_error", "forward_error", "test_error", "train_error", "oob_coverage")
PARTS = pd.CategoricalDtype(["oob", "test", "forward", "cv"])
Columns = dict[str, Any]
PartOutput = tuple[str, Rows, NDArray[np.float64]]  # a part's name, its rows, and the model's output for them
Predictor = Callable[[NDArray[np.float32]], NDArray[np.float64]]  # from rows to (rows, outputs)
GRID_STEPS = 80
MARGIN = 0.05
MOST_POINTS = 2_000
LEADERS = 50
MOST_ROWS = 5_000  # a rank correlation's standard error is then below 0.015
WEAKEST = 0.5


def fit_tables(fit: Fit, inputs: SweepInputs, split: Split, repeat: int) -> dict[str, pd.DataFrame]:
    parts = list(_parts(fit, split))
    columns = {
        "curves": fit.curves,
        "importances": _importances(fit, inputs.features) if fit.importances else {},
        "predictions": prediction_table(parts, inputs) | _spread(fit, parts, inputs),
        "confusion": _confusion(parts, inputs) if inputs.n_classes else {},
    }
    numbered = {"repeat": np.int32(repeat)}
    tables = {name: pd.DataFrame(numbered | own, copy=False) for name, own in columns.items() if own}
    if repeat == 0 and fit.tree:
        tables |= {"nodes": _nodes(fit.tree, inputs, split.train), "pruning": pd.DataFrame(fit.pruning)}
    return tables


def fit_metrics(fit: Fit, inputs: SweepInputs, split: Split) -> dict[str, float]:
    profile = inputs.profile
    metrics: dict[str, float] = {}
    positive = None if inputs.spec.positive is None else profile.classes.index(inputs.spec.positive)
    # Errors need the scale alone, and adding the offset back would cost them their precision.
    scale = 1.0 if profile.classes else profile.target_column.scale
    for part, rows, output in _parts(fit, split):
        scores = score(
            inputs.dataset.y[rows] * scale, output * scale, positive=positive, weights=at(inputs.weights, rows)
        )
        metrics |= {f"{part}_{name}": value for name, value in scores.items()}
    metrics |= {name: fit.curves[name][-1] for name in FINAL_VALUES if name in fit.curves}
    return {name: float(value) for name, value in (metrics | fit.scalars).items() if math.isfinite(value)}


def own_units(values: NDArray[Any], column: Column) -> NDArray[np.float64]:
    return values.astype(np.float64) * column.scale + column.offset


def target_values(y: NDArray[Any], profile: DataProfile) -> Any:
    """Encoded targets as labels, or as numbers in their own units."""
    if profile.classes:
        return pd.Categorical.from_codes(y.astype(np.int16), dtype=_labels(profile.classes), validate=False)
    return own_units(y, profile.target_column)


def predicted(output: NDArray[np.float64], profile: DataProfile) -> Any:
    return target_values(output.argmax(axis=1) if profile.classes else output[:, 0], profile)


@lru_cache(maxsize=4)
def _labels(classes: tuple[str, ...]) -> pd.CategoricalDtype:
    """Making this type, and comparing two that are merely equal, costs more than filling a small table."""
    return pd.CategoricalDtype(classes)


def _parts(fit: Fit, split: Split) -> Iterator[PartOutput]:
    for part, output in (("oob", fit.oob), ("forward", fit.forward), ("cv", fit.cv)):
        if output is not None:
            voted = ~np.isnan(output[:, 0])
            yield (part, split.train, output) if voted.all() else (part, split.train[voted], output[voted])
    yield "test", split.test, fit.test


def _importances(fit: Fit, features: tuple[str, ...]) -> Columns:
    p, found = len(features), list(fit.importances.values())
    columns: Columns = {
        "method": pd.array(list(fit.importances), dtype="str").repeat(p),
        "feature": pd.array(features, dtype="str").take(np.tile(np.arange(p), len(found))),
    }
    for name in ("value", "sd", "se", "df"):
        columns[name] = np.array([np.broadcast_to(getattr(one, name), p) for one in found], dtype=float).ravel()
    return columns


def _part_column(parts: list[PartOutput], sizes: list[int]) -> pd.Categorical:
    codes = np.array([PARTS.categories.get_loc(name) for name, _, _ in parts], dtype=np.int8)
    return pd.Categorical.from_codes(codes.repeat(sizes), dtype=PARTS, validate=False)


def prediction_table(parts: list[PartOutput], inputs: SweepInputs) -> Columns:
    rows = np.concatenate([rows for _, rows, _ in parts])
    output = np.concatenate([output for _, _, output in parts])
    columns = {
        "part": _part_column(parts, [len(rows) for _, rows, _ in parts]),
        "row": inputs.dataset.rows[rows],
        "truth": target_values(inputs.dataset.y[rows], inputs.profile),
        "prediction": predicted(output, inputs.profile),
    }
    shares = {f"p_{label}": output[:, k] for k, label in enumerate(inputs.profile.classes)}
    weights = {} if inputs.dataset.weights is None else {"weight": inputs.dataset.weights[rows]}
    return columns | shares | _ties(rows, inputs) | weights


def _spread(fit: Fit, parts: list[PartOutput], inputs: SweepInputs) -> Columns:
    if not fit.spread:
        return {}
    spread = np.concatenate([fit.spread[part][~np.isnan(getattr(fit, part)[:, 0])] for part, _, _ in parts])
    return {"spread": spread * inputs.profile.target_column.scale}


def _ties(rows: Rows, inputs: SweepInputs) -> Columns:
    """What tells conclusions which rows are not independent, and along time the guesses that need no model."""
    groups, times, profile = inputs.dataset.kept_together, inputs.dataset.time_order, inputs.profile
    if times is None:
        return {} if groups is None else {"group": groups[rows]}
    moments = pd.to_datetime(times[rows], unit="s") if profile.validation.dated else times[rows]
    return {"time": moments} | {name: target_values(y[rows], profile) for name, y in inputs.naive_guesses.items()}


def _confusion(parts: list[PartOutput], inputs: SweepInputs) -> Columns:
    k, parts = inputs.n_classes, [part for part in parts if len(part[1])]

    def cells(weights: Weights) -> NDArray[Any]:
        y = inputs.dataset.y
        return np.ravel([confusion(y[rows], output.argmax(axis=1), k, at(weights, rows)) for _, rows, output in parts])

    _, truth, prediction = np.indices((len(parts), k, k)).reshape(3, -1)
    return {
        "part": _part_column(parts, [k * k] * len(parts)),
        "truth": target_values(truth, inputs.profile),
        "prediction": target_values(prediction, inputs.profile),
        "count": cells(None).astype(np.int64),
        **({} if inputs.dataset.weights is None else {"weight": cells(inputs.dataset.weights)}),
    }


def _nodes(tree: Batch, inputs: SweepInputs, train: Rows) -> pd.DataFrame:
    feature, left, target = tree.nodes["feature"], tree.nodes["left"].astype(np.int64), inputs.profile.target_column
    scales, offsets = np.array([(column.scale, column.offset) for column in inputs.columns])[feature].T
    columns = {
        "node": np.arange(len(left)),
        "left": np.where(feature >= 0, left, -1),
        "right": np.where(feature >= 0, left + 1, -1),
        "feature": pd.array(inputs.features, dtype="str").take(feature, allow_fill=True),
        "threshold": np.where(feature >= 0, tree.nodes["threshold"] * scales + offsets, np.nan),
        "missing_left": tree.nodes["missing_right"] == 0,
        "samples": tree.samples.astype(np.int64),
        "impurity": tree.impurity * target.scale**2,
    }
    shares: Columns = {f"p_{label}": tree.value[:, k] for k, label in enumerate(inputs.profile.classes)}
    if shares and (tree.weight != tree.samples).any():  # the shares are of the weight, and not of the rows
        counts = _class_counts(tree, inputs.matrix(train), inputs.dataset.y[train].astype(np.intp))
        shares |= {f"rows_{label}": counts[:, k] for k, label in enumerate(inputs.profile.classes)}
    table = pd.DataFrame(columns | (shares or {"value": own_units(tree.value[:, 0], target)}))
    return name_splits(table, inputs.columns, partial(goes_left, tree, 0))


def _class_counts(tree: Batch, X: NDArray[np.float32], y: NDArray[np.intp]) -> NDArray[np.int64]:
    counts, left = np.zeros(tree.value.shape, np.int64), tree.nodes["left"]
    np.add.at(counts, (find_leaves(tree, X)[0], y), 1)
    for node in np.flatnonzero(tree.nodes["feature"] >= 0)[::-1]:  # children follow their parents
        counts[node] = counts[left[node]] + counts[left[node] + 1]
    return counts


def regions(inputs: SweepInputs, predictor: Predictor) -> pd.DataFrame:
    """Repeat 0's predictions on a grid over the training rows. `probability` is that of the predicted class."""
    axes = map(_axis, inputs.matrix(inputs.first_split.train).T, inputs.columns)
    x, y = (values.ravel() for values in np.meshgrid(*axes))
    output = predictor(np.column_stack([x, y]).astype(np.float32))
    place = {"x": own_units(x, inputs.columns[0]), "y": own_units(y, inputs.columns[1])}
    probability = output.max(axis=1) if inputs.n_classes else np.nan
    return pd.DataFrame({**place, "prediction": predicted(output, inputs.profile), "probability": probability})


def points(inputs: SweepInputs) -> pd.DataFrame:
    train, test = inputs.visible(0)
    rows = np.concatenate([train, test])
    chosen = np.linspace(0, len(rows) - 1, min(len(rows), MOST_POINTS)).astype(np.intp)
    x, y = map(own_units, inputs.matrix(rows[chosen]).T, inputs.columns)
    truth = target_values(inputs.dataset.y[rows[chosen]], inputs.profile)
    return pd.DataFrame({"x": x, "y": y, "truth": truth, "part": np.where(chosen < len(train), "train", "test")})


def _axis(values: NDArray[np.float32], column: Column) -> NDArray[np.float64]:
    if column.levels:
        return np.unique(np.linspace(0, len(column.levels) - 1, GRID_STEPS).round())
    known = values[np.isfinite(values)]
    low, high = (float(known.min()), float(known.max())) if len(known) else (0.0, 0.0)
    margin = MARGIN * (high - low) or 1.0
    return np.linspace(low - margin, high + margin, GRID_STEPS)


def correlations(inputs: SweepInputs, runs: Sequence[Run]) -> pd.DataFrame:
    """The `associations` on training rows, for the closely associated pairs, strongest first."""
    leaders = _leaders(inputs, runs)
    train = inputs.first_split.train
    values = inputs.matrix(train[:: -(-len(train) // MOST_ROWS)])[:, leaders]
    matrix = associations(values, np.take(inputs.unordered, leaders).tolist())
    a, b = np.nonzero(np.triu(np.abs(matrix) >= WEAKEST, k=1))
    names = pd.array(inputs.features, dtype="str")[leaders]
    table = pd.DataFrame({"feature_a": names[a], "feature_b": names[b], "correlation": matrix[a, b]})
    return table.sort_values("correlation", key=abs, ascending=False, kind="stable", ignore_index=True)


def _leaders(inputs: SweepInputs, runs: Sequence[Run]) -> list[int]:
    """The positions of the features that matter most to the run with the least held-out error."""
    runs = [run for run in runs if run.settings.kind.has_trees and not run.stopped_early]
    if len(inputs.features) <= LEADERS or not runs:
        return list(range(min(len(inputs.features), LEADERS)))
    table = min(runs, key=lambda run: run.metrics.get(f"{held_out_part(run)}_error", np.inf)).table("importances")
    method = next(method for method in METHOD_NAMES if (table["method"] == method).any())
    leading = set(table[table["method"] == method].groupby("feature")["value"].mean().nlargest(LEADERS).index)
    return [position for position, name in enumerate(inputs.features) if name in leading]
