"""A fit's arrays as tables and metrics, in the data's own names, units and labels."""

import math
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from experiments.data.splitting import Rows, Split
from experiments.measure.metrics import confusion, score
from experiments.report import Column, DataReport
from experiments.sweeps.bench import Bench

if TYPE_CHECKING:
    from experiments.measure import Fit

CURVES = ("trees", "oob_error", "oob_coverage", "test_error", "train_error", "oob_class_coverage", "oob_loss")
PARTS = pd.CategoricalDtype(["oob", "test"])

Columns = dict[str, Any]
Part = tuple[str, Rows, NDArray[np.float64]]


def fit_tables(fit: "Fit", bench: Bench, split: Split, repeat: int) -> dict[str, pd.DataFrame]:
    parts = list(_parts(fit, split))
    columns = {
        "curves": {name: fit.curves[name] for name in CURVES},
        "importances": _importances(fit, bench.features),
        "predictions": _predictions(parts, bench),
    }
    if bench.n_classes:
        columns["confusion"] = _confusion(parts, bench)
    tables = {name: pd.DataFrame({"repeat": np.int32(repeat), **own}, copy=False) for name, own in columns.items()}
    if repeat == 0 and "nodes" in fit.extras:
        tables["nodes"] = _nodes(fit.extras["nodes"], bench)
    if repeat == 0 and "pruning" in fit.extras:
        tables["pruning"] = pd.DataFrame(fit.extras["pruning"])
    return tables


def fit_metrics(fit: "Fit", bench: Bench, split: Split) -> dict[str, float]:
    report = bench.report
    metrics: dict[str, float] = {}
    positive = None if bench.spec.positive is None else report.classes.index(bench.spec.positive)
    # Errors need the scale alone, and adding the offset back would cost them their precision.
    scale = 1.0 if report.classes else report.target_column.scale
    for part, rows, output in _parts(fit, split):
        if len(rows):
            scores = score(bench.dataset.y[rows] * scale, output * scale, positive=positive)
            metrics |= {f"{part}_{name}": value for name, value in scores.items()}
    metrics |= {name: fit.curves[name][-1] for name in ("oob_error", "test_error", "train_error", "oob_coverage")}
    return {name: float(value) for name, value in (metrics | fit.scalars).items() if math.isfinite(value)}


def own_units(values: NDArray[Any], column: Column) -> NDArray[np.float64]:
    return values.astype(np.float64) * column.scale + column.offset


def target_values(y: NDArray[Any], report: DataReport) -> Any:
    """Encoded targets as labels, or as numbers in their own units."""
    if report.classes:
        return pd.Categorical.from_codes(y.astype(np.int16), dtype=_labels(report.classes), validate=False)
    return own_units(y, report.target_column)


def predicted(output: NDArray[np.float64], report: DataReport) -> Any:
    return target_values(output.argmax(axis=1) if report.classes else output[:, 0], report)


@lru_cache(maxsize=4)
def _labels(classes: tuple[str, ...]) -> pd.CategoricalDtype:
    """Making this type, and comparing two that are merely equal, costs more than filling a small table."""
    return pd.CategoricalDtype(classes)


def _parts(fit: "Fit", split: Split) -> Iterator[Part]:
    if fit.oob is not None:
        voted = ~np.isnan(fit.oob[:, 0])
        yield ("oob", split.train, fit.oob) if voted.all() else ("oob", split.train[voted], fit.oob[voted])
    yield "test", split.test, fit.test


def _importances(fit: "Fit", features: tuple[str, ...]) -> Columns:
    p, found = len(features), list(fit.importances.values())
    columns: Columns = {
        "method": pd.array(list(fit.importances), dtype="str").repeat(p),
        "feature": pd.array(features, dtype="str").take(np.tile(np.arange(p), len(found))),
    }
    for name in ("value", "sd", "se", "df"):
        columns[name] = np.array([np.broadcast_to(getattr(one, name), p) for one in found], dtype=float).ravel()
    return columns


def _part_column(parts: list[Part], sizes: list[int]) -> pd.Categorical:
    codes = np.array([PARTS.categories.get_loc(name) for name, _, _ in parts], dtype=np.int8)
    return pd.Categorical.from_codes(codes.repeat(sizes), dtype=PARTS, validate=False)


def _predictions(parts: list[Part], bench: Bench) -> Columns:
    rows = np.concatenate([rows for _, rows, _ in parts])
    output = np.concatenate([output for _, _, output in parts])
    columns = {
        "part": _part_column(parts, [len(rows) for _, rows, _ in parts]),
        "row": bench.dataset.rows[rows],
        "truth": target_values(bench.dataset.y[rows], bench.report),
        "prediction": predicted(output, bench.report),
    }
    return columns | {f"p_{label}": output[:, k] for k, label in enumerate(bench.report.classes)}


def _confusion(parts: list[Part], bench: Bench) -> Columns:
    k, parts = bench.n_classes, [part for part in parts if len(part[1])]
    counts = [confusion(bench.dataset.y[rows], output.argmax(axis=1), k) for _, rows, output in parts]
    _, truth, prediction = np.indices((len(parts), k, k)).reshape(3, -1)
    return {
        "part": _part_column(parts, [k * k] * len(parts)),
        "truth": target_values(truth, bench.report),
        "prediction": target_values(prediction, bench.report),
        "count": np.array(counts, dtype=np.int64).ravel(),
    }


def _nodes(nodes: Mapping[str, NDArray[Any]], bench: Bench) -> pd.DataFrame:
    table = {name: values for name, values in nodes.items() if not name.startswith("value_")}
    feature = nodes["feature"]
    scales, offsets = np.array([(column.scale, column.offset) for column in bench.columns])[feature].T
    table["feature"] = pd.array(bench.features, dtype="str").take(np.maximum(feature, -1), allow_fill=True)
    table["threshold"] = np.where(feature >= 0, nodes["threshold"] * scales + offsets, np.nan)
    if bench.n_classes:
        table |= {f"p_{label}": nodes[f"value_{k}"] for k, label in enumerate(bench.report.classes)}
    else:
        table["value"] = own_units(nodes["value_0"], bench.report.target_column)
    return pd.DataFrame(table)
