"""The tables that the engine is measured on."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.datasets import make_classification

from forestlab.data.loading import load
from forestlab.forest import TrainingSet, grow
from forestlab.measure.fit import Fit, measure_grower
from forestlab.parameters import Criterion, Engine, Settings

TARGETS = {
    "sonar": "Class",
    "glass": "Type",
    "diabetes": "diabetes",
    "breast_cancer": "Class",
    "soybean": "Class",
    "letters": "lettr",
    "spam_esl_train": "type",
    "spam_esl_test": "type",
    "california_housing": "MedHouseVal",
    "diamonds": "price",
    "khan": "tumour",
    "ozone_full": "ozone",
}


@dataclass(frozen=True)
class Shape:
    name: str
    X: NDArray[np.float32]
    y: NDArray[np.float64]
    n_classes: int
    trees: int
    m: int
    levels: NDArray[np.int64] | None = None  # by feature, as in `TrainingSet`
    groups: NDArray[np.int32] | None = None

    def table(self) -> TrainingSet:
        return TrainingSet(self.X, self.y, self.n_classes, groups=self.groups, levels=self.levels)

    def settings(self, engine: Engine = "native") -> Settings:
        criterion: Criterion = "gini" if self.n_classes else "squared_error"
        return Settings(model="forest", engine=engine, trees=self.trees, m=self.m, criterion=criterion)

    def fit(
        self, X_test: NDArray[np.float32], y_test: NDArray[np.float64], engine: Engine, seed: int, threads: int
    ) -> Fit:
        """All that a sweep measures, from the raw table: ranking it is part of the time."""
        training = self.table()
        grower = grow(training, self.settings(engine), seed, threads)
        return measure_grower(training, grower, seed, X_test=X_test, y_test=y_test, threads=threads)


def read(name: str, source: str | Path | pd.DataFrame, target: str | None, trees: int, m: int) -> Shape:
    data = load(source, target=target)
    return Shape(name, data.X, data.y, len(data.profile.classes), trees, m)


def with_text(rows: int, trees: int, m: int) -> Shape:
    """Four numbers, and four text columns of up to 1,000 levels, which have uneven sizes and no order."""
    random, levels = np.random.default_rng(0), np.array([0, 0, 0, 0, 10, 50, 200, 1000])
    X = random.normal(size=(rows, len(levels)))
    y = X[:, 0] + np.sin(2 * X[:, 1]) + random.normal(size=rows)
    for column in np.flatnonzero(levels):
        codes = random.permutation(levels[column])[(levels[column] * random.random(rows) ** 2).astype(int)]
        X[:, column] = codes
        y += random.normal(scale=0.5, size=levels[column])[codes]
    return Shape(f"generated {rows:,} × 8, many-level text", X.astype(np.float32), y, 0, trees, m, levels=levels)


def with_groups(name: str, source: Path, target: str, group: str, trees: int, m: int) -> Shape:
    table = pd.read_csv(source)
    groups = pd.factorize(table[group])[0].astype(np.int32)
    return replace(read(name, table.drop(columns=group), target, trees, m), groups=groups)


def generated(rows: int, classes: int, trees: int, m: int) -> Shape:
    X, y = make_classification(rows, 30, n_informative=10, n_classes=classes, random_state=0)
    name = f"generated {rows:,} × 30" + (f", {classes} classes" if classes > 2 else "")
    return Shape(name, X.astype(np.float32), y.astype(np.float64), classes, trees, m)


def shapes(folder: Path) -> Iterator[Shape]:
    yield read("breast cancer", "breast_cancer", None, 200, 5)
    yield read("breast cancer", "breast_cancer", None, 200, 30)
    spam = pd.concat([pd.read_csv(folder / f"spam_esl_{part}.csv") for part in ("train", "test")], ignore_index=True)
    yield read("spam", spam, "type", 100, 7)
    for name, trees, m in [
        ("california_housing", 30, 2),
        ("diamonds", 20, 3),
        ("letters", 30, 4),
        ("khan", 500, 48),
        ("soybean", 200, 5),
    ]:
        yield read(name.replace("_", " "), folder / f"{name}.csv", TARGETS[name], trees, m)
    yield generated(20_000, 2, 30, 5)
    yield generated(20_000, 20, 30, 5)
    yield generated(200_000, 2, 10, 5)


def shapes_with_text_or_groups(folder: Path) -> Iterator[Shape]:
    yield with_text(20_000, 30, 3)
    yield with_groups("wages, by person", folder / "wagepan.csv", "lwage", "nr", 100, 14)
