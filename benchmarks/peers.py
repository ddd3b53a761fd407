"""Other forest libraries, each given the same trees, m, leaf size and threads. All are optional installs.

Only the fit is timed: not the start of R, the imports, or handing the table over.
"""

import shutil
import subprocess
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

import numpy as np

from benchmarks.shapes import Shape

REPEATS = 5


class Timing(NamedTuple):
    seconds: float
    oob_error: float


def best_of(fit: Callable[[], float]) -> Timing:
    """The least of up to five tries, stopping once they have taken 3 s, as peers.R does."""
    times: list[float] = []
    while len(times) < REPEATS and sum(times) < 3:
        started = perf_counter()
        error = fit()
        times.append(perf_counter() - started)
    return Timing(min(times), error)


def can_fit(peer: str, shape: Shape) -> bool:
    """Only ranger takes given bags. randomForest refuses over 53 levels, and oneDAL has no columns of levels."""
    if shape.groups is not None:
        return peer == "ranger"
    return shape.levels is None or peer in ("ranger", "YDF")


def _filled(shape: Shape) -> np.ndarray:
    """For the libraries that refuse missing cells."""
    return np.where(np.isnan(shape.X), np.nanmedian(shape.X, axis=0), shape.X)


def _text(shape: Shape) -> np.ndarray:
    return np.flatnonzero([] if shape.levels is None else shape.levels)


def _r(library: str, shape: Shape, threads: int) -> Timing:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "table"
        groups = np.zeros(len(shape.y)) if shape.groups is None else shape.groups + 1
        np.column_stack([shape.X if library == "ranger" else _filled(shape), groups, shape.y]).T.tofile(file)
        numbers = map(str, (len(shape.y), shape.n_classes, shape.trees, shape.m, threads, REPEATS, *(_text(shape) + 1)))
        command = ["Rscript", str(Path(__file__).with_suffix(".R")), library, str(file), *numbers]
        return Timing(*map(float, subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()))


def _ydf(shape: Shape, threads: int) -> Timing:
    import ydf

    ydf.verbose(0)
    data = {f"x{j}": column for j, column in enumerate(np.ascontiguousarray(shape.X.T))}
    data |= {f"x{j}": np.char.mod("level %d", shape.X[:, j]) for j in _text(shape)}
    data["y"] = shape.y.astype(int) if shape.n_classes else shape.y
    learner = ydf.RandomForestLearner(
        label="y",
        task=ydf.Task.CLASSIFICATION if shape.n_classes else ydf.Task.REGRESSION,
        num_trees=shape.trees,
        num_candidate_attributes=shape.m,
        max_depth=-1,
        min_examples=1,
        min_vocab_frequency=1,
        compute_oob_variable_importances=True,
        num_threads=threads,
    )

    def fit() -> float:
        oob = learner.train(data).self_evaluation()
        return 1 - oob.accuracy if shape.n_classes else oob.rmse**2

    return best_of(fit)


def _onedal(shape: Shape, threads: int) -> Timing:
    from sklearnex.ensemble import RandomForestClassifier, RandomForestRegressor

    forest = RandomForestClassifier if shape.n_classes else RandomForestRegressor
    X = _filled(shape)

    def fit() -> float:
        with warnings.catch_warnings(action="ignore"):
            model = forest(shape.trees, max_features=shape.m, oob_score=True, n_jobs=threads).fit(X, shape.y)
        return (1 - model.oob_score_) * (1 if shape.n_classes else shape.y.var())

    return best_of(fit)


def installed() -> dict[str, Callable[[Shape, int], Timing]]:
    """The first three give permutation importance. oneDAL only grows and gives the OOB error."""
    peers: dict[str, Callable[[Shape, int], Timing]] = {}
    for library in ("ranger", "randomForest") if shutil.which("Rscript") else ():
        if subprocess.run(["Rscript", "-e", f"library({library})"], capture_output=True).returncode == 0:
            peers[library] = partial(_r, library)
    if find_spec("ydf"):
        peers["YDF"] = _ydf
    if find_spec("sklearnex"):
        peers["oneDAL"] = _onedal
    return peers
