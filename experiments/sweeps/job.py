"""A sweep that has passed every check and is ready to run. Nothing here writes."""

import platform
from collections.abc import Collection
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import numpy as np

from experiments.data.dataset import Dataset
from experiments.data.names import fold, listed
from experiments.errors import ForestlabError
from experiments.records import SweepDetails
from experiments.report import DataReport
from experiments.settings import Settings
from experiments.sweeps.bench import Bench
from experiments.sweeps.grid import plan
from experiments.sweeps.spec import SweepSpec

LIBRARIES = ("forestlab", "numpy", "numba", "scikit-learn", "scipy", "pandas", "mlflow")


class Task(NamedTuple):
    """One fit: a repeat of the configuration at `position` in the grid."""

    position: int
    settings: Settings
    repeat: int


@dataclass(frozen=True, eq=False)
class Job:
    bench: Bench
    grid: list[Settings]

    def tasks(self, finished: Collection[Settings] = ()) -> list[Task]:
        """The fits still to do. Native ones come first, as they can run while scikit-learn is being imported."""
        todo = [(position, settings) for position, settings in enumerate(self.grid) if settings not in finished]
        todo.sort(key=lambda entry: (entry[1].engine != "native", entry[1].model == "tree"))
        return [Task(*entry, repeat) for entry in todo for repeat in range(self.bench.spec.repeats)]

    def details(self) -> SweepDetails:
        bench, report = self.bench, self.bench.report
        train, test = bench.first_split
        y, target = bench.dataset.y[train], report.target_column
        # A store may be shared, and a folder's name says things about this machine that a rerun does not need.
        files = {key: Path(path).name for key in ("data", "test_file") if (path := getattr(bench.spec, key))}
        return SweepDetails(
            spec=bench.spec.model_dump(mode="json") | files,
            report=report,
            features=bench.features,
            positive=bench.spec.positive,
            n_train=len(train),
            n_test=len(test),
            resplit=bench.spec.resplit,
            train_mean=None if report.classes else float(y.mean() * target.scale + target.offset),
            train_majority=report.classes[np.bincount(y.astype(np.intp)).argmax()] if report.classes else None,
            versions=versions(),
        )


def prepare(spec: SweepSpec, dataset: Dataset) -> Job:
    """Check a spec against its data, and settle the names that it gives loosely."""
    report = dataset.report
    spec = spec.changed(target=report.target, positive=_positive(spec, report))
    if spec.cost_ratio is not None and len(report.classes) != 2:
        raise ForestlabError("--cost-ratio weighs a miss against a false alarm, so it needs a target with two classes.")
    bench = Bench(spec, dataset)
    if spec.test_permutation and not len(bench.first_split.test):
        raise ForestlabError("--test-permutation needs test rows. Give --test-size above 0, or a --test-file.")
    return Job(bench, plan(spec, dataset))


def versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {library: version(library) for library in LIBRARIES}


def _positive(spec: SweepSpec, report: DataReport) -> str | None:
    if spec.positive is None or spec.positive in report.classes:
        return spec.positive
    if not report.classes:
        raise ForestlabError(
            f"--positive names a class, and {report.target!r} is read as a number. Add --task classification if it "
            "holds classes."
        )
    alike = [
        label for label in report.classes if fold(label) in (fold(spec.positive), spec.positive.removesuffix(".0"))
    ]
    if len(alike) != 1:
        raise ForestlabError(f"--positive {spec.positive!r} is not a class. The classes are {listed(report.classes)}.")
    return alike[0]
