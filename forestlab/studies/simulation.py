"""Trees on plain arrays, for simulations that fit too many models to track each one, and their tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from forestlab.data.values import Numbers, Reading, infer_values, is_readable
from forestlab.errors import ForestlabError
from forestlab.estimators import ForestClassifier, ForestRegressor
from forestlab.io.findings import Findings
from forestlab.io.layout import Request
from forestlab.io.sources import Source, open_source, source_name
from forestlab.kinds import KINDS
from forestlab.names import find_column
from forestlab.parameters import FULL_TREES, SETTINGS, Settings, usual_share
from forestlab.spelling import m_values
from forestlab.sweeps.outputs import GRID_STEPS, MARGIN
from forestlab.sweeps.spec import make_spec
from forestlab.wording import listed


@dataclass(frozen=True, eq=False)
class Trees:
    """A grown model. `trees=B` asks its first B trees, which are the model that B would have grown."""

    estimator: ForestClassifier | ForestRegressor

    @property
    def settings(self) -> Settings:
        return self.estimator.settings_

    @property
    def classes(self) -> NDArray[Any] | None:
        """None in regression."""
        return getattr(self.estimator, "classes_", None)

    @property
    def features(self) -> int:
        return self.estimator.n_features_in_

    def by_tree(self, X: ArrayLike) -> NDArray[np.float64]:
        """Every tree's answer: (trees, rows) values, or (trees, rows, classes) probabilities."""
        rows = _matrix(X)
        if rows.shape[1] != self.features:
            raise ForestlabError(f"The trees were grown on {self.features} features, and X has {rows.shape[1]}.")
        return self.estimator.predict_by_tree(rows)

    def average(self, X: ArrayLike, trees: int | None = None) -> NDArray[np.float64]:
        """The mean over trees: (rows,) values, or (rows, classes) probabilities."""
        if trees is not None and not 1 <= trees <= self.settings.trees:
            raise ForestlabError(f"trees must be from 1 to the {self.settings.trees} that were grown; got {trees}.")
        return self.by_tree(X)[:trees].mean(axis=0)

    def predict(self, X: ArrayLike, trees: int | None = None) -> NDArray[Any]:
        mean = self.average(X, trees)
        return mean if self.classes is None else self.classes[mean.argmax(axis=1)]

    def regions(self, X: ArrayLike, trees: int | None = None) -> pd.DataFrame:
        """For two features, the predictions on a grid that covers X, with the columns of a run's `regions`."""
        if self.features != 2:
            raise ForestlabError(f"Regions are drawn over two features, and these trees have {self.features}.")
        rows = _matrix(X).astype(np.float32)  # as a run holds them
        low, high = np.nanmin(rows, axis=0), np.nanmax(rows, axis=0)
        axes = np.linspace(low - MARGIN * (high - low), high + MARGIN * (high - low), GRID_STEPS).T
        grid = pd.DataFrame({name: values.ravel() for name, values in zip("xy", np.meshgrid(*axes), strict=True)})
        mean = self.average(grid, trees)
        if self.classes is None:
            return grid.assign(prediction=mean, probability=np.nan)
        labels = pd.Categorical.from_codes(mean.argmax(axis=1), self.classes.astype(str))
        return grid.assign(prediction=labels, probability=mean.max(axis=1))


def grow(X: ArrayLike, y: ArrayLike, model: str = "forest", *, seed: int = 42, **settings: Any) -> Trees:
    """Grow one tree, bagged trees or a forest, and log nothing. A `y` of floats is regression; any other, classes.

    `settings` are the fields of a run's `Settings`, with one value each and a given grid's defaults. `m` defaults to √p
    for classes and p/3 in regression.
    """
    rows, target = _matrix(X), np.asarray(y)
    n, p = rows.shape
    if target.shape != (n,):
        raise ForestlabError(f"y must hold one value for each of the {n} rows of X; its shape is {target.shape}.")
    regression = target.dtype.kind == "f"
    if regression and not np.isfinite(target).all():
        raise ForestlabError("y holds missing or infinite values. Leave those rows out.")
    chosen = _settings(model, seed, settings, p, regression)
    estimator = (ForestRegressor if regression else ForestClassifier).like(chosen, seed)
    try:
        return Trees(estimator.fit_as(chosen, rows, target))
    except ValueError as error:
        raise ForestlabError(str(error)) from None


def _settings(model: str, seed: int, given: dict[str, Any], p: int, regression: bool) -> Settings:
    kind, m = KINDS.get(model), given.pop("m", None)
    if kind is None or not kind.has_trees:
        raise ForestlabError(f"The models to grow are {listed(k.name for k in KINDS.values() if k.has_trees)}.")
    if unknown := given.keys() - SETTINGS.keys():
        raise ForestlabError(f"grow has no setting {listed(sorted(unknown))}. It takes {', '.join(SETTINGS)}.")
    if m is not None and (not kind.draws_features or m not in range(1, p + 1)):
        raise ForestlabError(f"m applies to a forest, and runs from 1 to the {p} features; got {m} for {model}.")
    spec = make_spec({"models": model, "seed": seed, "trees": FULL_TREES, **given})
    if spec.trees == "auto":
        raise ForestlabError("grow takes a number of trees. To have it chosen, use sweep.")
    usual = ForestRegressor() if regression else ForestClassifier()
    m = m or m_values(usual.max_features, p)[0]
    values: dict[str, Any] = {"m": m if kind.draws_features else p, "criterion": usual.criterion}
    if kind.has_oob:
        values["max_samples"] = usual_share(spec.replace)
    for name, parameter in SETTINGS.items():
        value = getattr(spec, name)
        if value is None or not parameter.applies_to(kind):
            continue
        if parameter.is_list and len(value) > 1:
            raise ForestlabError(f"grow takes one value of {name}. To compare several, use sweep.")
        values[name] = value[0] if parameter.is_list else value
    if (values["criterion"] == "squared_error") != regression or (regression and spec.class_weight):
        raise ForestlabError("This criterion or class_weight does not suit y. Floats mean regression; others, classes.")
    return Settings(model=model, **values)


def _matrix(X: ArrayLike) -> NDArray[np.float64]:
    try:
        rows = np.ascontiguousarray(X, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ForestlabError(f"X must hold numbers ({error}). For a table with text, use sweep.") from None
    if rows.ndim != 2 or not rows.size or np.isinf(rows).any():
        raise ForestlabError(f"X must be rows by features, not empty, with no infinity; its shape is {rows.shape}.")
    return rows


def frame(X: ArrayLike, y: ArrayLike) -> pd.DataFrame:
    """Arrays as a table for a sweep: the features x1, x2... and the target y."""
    return pd.DataFrame(np.asarray(X)).rename(columns=lambda index: f"x{index + 1}").assign(y=np.asarray(y))


def read_numbers(data: Source, columns: str | Sequence[str], **options: Any) -> pd.DataFrame:
    """Some columns as float64, with NaN for a missing cell. They are read as a sweep would, with its options."""
    reading_options, findings = make_spec(options).read_options, Findings()
    wanted = columns.split(",") if isinstance(columns, str) else list(columns)
    sheet = open_source(data, Request(source_name(data), reading_options, findings, expected=wanted))
    if isinstance(columns, str) and columns in sheet.columns:  # a name may hold a comma
        wanted = [columns]
    reading = Reading(sheet, reading_options, findings)
    values = {}
    for name in (find_column(typed, list(sheet.columns)) for typed in wanted):
        found = infer_values(reading, name) if is_readable(sheet.columns[name]) else None
        if not isinstance(found, Numbers) or found.is_date:
            raise ForestlabError(f"{name!r} does not hold numbers. Choose another column, or mark its words with --na.")
        values[name] = found.values
    return pd.DataFrame(values)
