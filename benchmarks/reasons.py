"""How fast are the SHAP values, against shap's TreeExplainer and shapiq's? CPU time on one thread, as a Markdown table.

    python -m benchmarks.reasons --table FILE TARGET [--table FILE TARGET ...] [--peers PYTHON] [--rows 256]
    python -m benchmarks.reasons --one-row 500 --table FILE TARGET

Every side explains the same full-depth trees. The peers get one output and no time for setting up; we explain each
row's predicted class, and our time includes reading the trees. `--peers` is a Python that has shap and shapiq, whose
compiled explainer needs 3.12 or later. `--one-row` times a row's prediction and reasons by so many held trees.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from itertools import pairwise
from pathlib import Path
from statistics import median
from time import process_time

import numpy as np

import forestlab as fl
from benchmarks.harness import Row, print_table
from forestlab.data.loading import load
from forestlab.explain.shap import shap_values
from forestlab.forest import Batch, TrainingSet, grow, predict
from forestlab.models.model import Model, held_bytes, splits_in
from forestlab.parameters import Settings
from forestlab.profile import ReadOptions

SPLITS = 12_000  # trees are added until they have this many, which keeps the peers to a few seconds
MOST_TREES = 50


def forest_of(file: str, target: str, rows: int) -> tuple[list[Batch], np.ndarray]:
    """Trees on four fifths of the rows with the usual m, and some of the other rows."""
    dataset = load(file, target=target, options=ReadOptions(independent=True))
    order = np.random.default_rng(0).permutation(len(dataset.y))
    test, train = np.split(order, [len(order) // 5])
    profile, p = dataset.profile, dataset.X.shape[1]
    levels = [0 if column.ordered else len(column.levels) for column in profile.features]
    training = TrainingSet(dataset.X[train], dataset.y[train], len(profile.classes), levels=levels)
    m, criterion = (round(p**0.5), "gini") if profile.classes else (max(p // 3, 1), "squared_error")
    batches: list[Batch] = []
    for batch in grow(training, Settings(model="forest", trees=MOST_TREES, m=m, criterion=criterion), 0).grown():
        batches.append(batch.copy())
        if sum(len(each.nodes) for each in batches) >= 2 * SPLITS:
            break
    return batches, dataset.X[np.resize(test, rows)]


def for_peers(batches: list[Batch], X: np.ndarray, output: int) -> list[dict]:
    """Forests with their rows. The peers know no orders of levels, so a tree that has its own gets its own rows."""
    forests, count = [], sum(batch.trees for batch in batches)
    for batch in batches:
        for t, (first, last) in enumerate(pairwise(batch.starts)):
            nodes, rows = batch.nodes[first:last], X.astype(float)
            left, is_leaf = nodes["left"].astype(int), nodes["feature"] < 0
            for f in np.flatnonzero(np.diff(batch.level_starts)):
                places = np.append(batch.places[t, batch.level_starts[f] : batch.level_starts[f + 1]], np.nan)
                rows[:, f] = places[np.nan_to_num(rows[:, f], nan=-1).astype(int)]
            tree = {
                "children_left": np.where(is_leaf, -1, left),
                "children_right": np.where(is_leaf, -1, left + 1),
                "children_missing": np.where(is_leaf, -1, left + nodes["missing_right"]),
                "features": np.where(is_leaf, -2, nodes["feature"]),
                "thresholds": np.where(is_leaf, 0, nodes["threshold"].astype(float)),
                "values": batch.value[first:last, output] / count,
                "node_sample_weight": batch.weight[first:last],
            }
            if batch.places.size or not forests:
                forests.append({"rows": rows.tolist(), "trees": []})
            forests[-1]["trees"].append({name: array.tolist() for name, array in tree.items()})
    return forests


def compare(file: str, target: str, rows: int, python: str) -> Row:
    batches, X = forest_of(file, target, rows)
    predicted, times = predict(batches, X).argmax(axis=1), []
    for _ in range(4):  # the first compiles
        started = process_time()
        shap_values(batches, X, predicted)
        times.append(process_time() - started)
    ours, values = median(times[1:]), shap_values(batches, X, predicted[0]).values
    script, given = Path(__file__).with_name("reasons_peers.py"), json.dumps(for_peers(batches, X, predicted[0]))
    answer = subprocess.run(
        [python, "-P", "-W", "ignore", script], input=given, stdout=subprocess.PIPE, text=True, check=True
    )
    trees, splits = sum(batch.trees for batch in batches), sum(len(batch.nodes) - batch.trees for batch in batches) // 2
    row = {"Table": Path(file).stem, "Trees": str(trees), "Splits": f"{splits:,}", "forestlab": f"{1000 * ours:.0f} ms"}
    for name, (seconds, theirs) in json.loads(answer.stdout).items():
        row[name] = f"{1000 * seconds:,.0f} ms ({seconds / ours:.0f}×)"
        row[f"Largest difference from {name.split()[0]}"] = f"{np.abs(values - theirs).max():.0e}"
    return row


def one_row(file: str, target: str, trees: int) -> Row:
    with tempfile.TemporaryDirectory() as store:
        options = {"models": "forest", "m": "p/3", "min_samples_leaf": 1, "trees": trees, "repeats": 1}
        result = fl.sweep(file, target, store=store, **options)
        model, times = Model(result.store, result.runs[0], threads=1).hold(), []
        for position in range(12):
            started = process_time()
            model.answer(model.inputs.matrix(np.array([position])), spread=not model.inputs.n_classes, explain=True)
            times.append(process_time() - started)
    cost = {"Held": f"{held_bytes(model.run) / 2**20:,.0f} MB", "One row": f"{1000 * median(times[1:]):.0f} ms"}
    return {"Table": Path(file).stem, "Trees": str(trees), "Splits": f"{splits_in(model.run):,}", **cost}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--table", nargs=2, action="append", required=True, metavar=("FILE", "TARGET"))
    parser.add_argument("--peers", default=sys.executable, metavar="PYTHON")
    parser.add_argument("--rows", type=int, default=256)
    parser.add_argument("--one-row", type=int, metavar="TREES")
    asked = parser.parse_args()
    if asked.one_row:
        print_table("One row, in CPU time", [one_row(*table, asked.one_row) for table in asked.table])
    else:
        found = [compare(*table, asked.rows, asked.peers) for table in asked.table]
        print_table(f"SHAP values of {asked.rows} rows, in CPU time", found)


if __name__ == "__main__":
    main()
