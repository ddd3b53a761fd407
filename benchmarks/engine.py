"""The native engine's speed targets, side by side with its peers in one run.

python -m benchmarks.engine --data FOLDER [--only peers|sweep|scale]
"""

import argparse
import subprocess
import sys
import tempfile
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import chain
from multiprocessing import get_context
from pathlib import Path
from statistics import geometric_mean
from threading import Event, Thread
from time import perf_counter

import psutil
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier
from sklearn.model_selection import train_test_split

from benchmarks.peers import best_of, can_fit, installed
from benchmarks.shapes import Shape, generated, shapes, shapes_with_text_or_groups
from forestlab.forest import grow
from forestlab.forest.batch import find_leaves
from forestlab.measure.curves import RunningVotes
from forestlab.measure.permutation import node_labels


def whole_fit(shape: Shape, threads: int) -> float:
    return shape.fit(shape.X[:0], shape.y[:0], "native", 0, threads).curves["oob_error"][-1]


def growing_and_oob(shape: Shape) -> float:
    table = shape.table()
    curve = RunningVotes(table.y, table.outputs, out_of_bag=True)
    for grow_batch in grow(table, shape.settings(), 0).batches:
        batch = grow_batch()
        curve.add(batch, node_labels(batch), find_leaves(batch, table.X))
    return curve.errors()[0][-1]


def against_peers(folder: Path) -> None:
    peers = installed()
    ratios: dict[str, list[float]] = {}
    for shape in chain(shapes(folder), shapes_with_text_or_groups(folder)):
        whole_fit(shape, 2)  # compile, or load the compiled code
        ours = {threads: best_of(partial(whole_fit, shape, threads)) for threads in (1, 2)}
        growing = best_of(partial(growing_and_oob, shape))
        theirs = {name: peer(shape, 1) for name, peer in peers.items() if can_fit(name, shape)}
        found = {"two threads": ours[1].seconds / ours[2].seconds}
        if rivals := [timing.seconds for name, timing in theirs.items() if name != "oneDAL"]:
            found["fastest peer"] = min(rivals) / ours[1].seconds
        if "oneDAL" in theirs:
            found["oneDAL"] = theirs["oneDAL"].seconds / growing.seconds
        print(f"{shape.name}, {shape.trees} trees, m = {shape.m}")
        for name, timing in {"forestlab": ours[1], "growing and OOB only": growing, **theirs}.items():
            print(f"    {name:22}{timing.seconds:9.4f} s   OOB error {timing.oob_error:.4g}")
        print("    " + ", ".join(f"{name} {ratio:.2f}×" for name, ratio in found.items()), flush=True)
        for name, ratio in found.items():
            ratios.setdefault(name, []).append(ratio)
    for name, values in ratios.items():
        print(f"{name}: geometric mean {geometric_mean(values):.2f}×, least {min(values):.2f}×")


def command_seconds(*arguments: str) -> float:
    started = perf_counter()
    subprocess.run([Path(sys.executable).with_name("forestlab"), *arguments], capture_output=True, check=True)
    return perf_counter() - started


def whole_sweep() -> None:
    def ours() -> float:
        with tempfile.TemporaryDirectory() as store:
            options = "--models bagging,forest --m 1..30 --trees 200 --repeats 1 --store"
            return command_seconds("sweep", "breast_cancer", *options.split(), store)

    seconds = sorted(ours() for _ in range(5))[2]
    X, y = load_breast_cancer(return_X_y=True)
    X, _, y, _ = train_test_split(X, y, test_size=0.2, random_state=42, stratify=y)
    models = [model(n_estimators=B) for B in range(2, 201) for model in (BaggingClassifier, RandomForestClassifier)]
    models += [RandomForestClassifier(200, max_features=m) for m in range(1, 31)]
    started = perf_counter()
    with warnings.catch_warnings(action="ignore"):
        for model in models:
            model.set_params(oob_score=True, random_state=42).fit(X, y)
    plain = perf_counter() - started
    print(f"Whole sweep into a new store: {seconds:.2f} s; plain scikit-learn {plain:.1f} s; {plain / seconds:.1f}×")
    print(f"forestlab --help: {sorted(command_seconds('--help') for _ in range(9))[4]:.3f} s")


def _time_and_peak(rows: int, trees: int) -> tuple[float, float]:
    whole_fit(generated(70_000, 2, 1, 5), 1)
    shape = generated(rows, 2, trees, 5)
    process, done, peaks = psutil.Process(), Event(), [0]

    def watch() -> None:
        while not done.wait(0.02):
            peaks.append(process.memory_info().rss)

    Thread(target=watch).start()
    started = perf_counter()
    whole_fit(shape, 2)
    done.set()
    return perf_counter() - started, max(peaks) / 1e9


def scale() -> None:
    for rows, trees in [(100_000, 100), (1_000_000, 100), (1_000_000, 400)]:
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            seconds, peak = fresh.submit(_time_and_peak, rows, trees).result()
        print(f"{rows:,} × 30, {trees} trees, two threads: {seconds:.1f} s, peak {peak:.2f} GB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of the public tables")
    parser.add_argument("--only", choices=["peers", "sweep", "scale"])
    arguments = parser.parse_args()
    for name, part in {"peers": partial(against_peers, arguments.data), "sweep": whole_sweep, "scale": scale}.items():
        if arguments.only in (None, name):
            part()


if __name__ == "__main__":
    main()
