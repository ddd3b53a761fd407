"""The tables that the engine is measured on."""

from collections.abc import Iterator
from dataclasses import dataclass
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

    def table(self) -> TrainingSet:
        return TrainingSet(self.X, self.y, self.n_classes)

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
