"""The estimators' fit time against scikit-learn's RandomForest*, side by side on one thread.

python -m benchmarks.estimators --data FOLDER [--share 0.2] [--repeats 1]

Both get the same DataFrame of numbers, the same trees and the same m. The time is the processor's, at its least.
"""

import argparse
from pathlib import Path
from statistics import geometric_mean
from time import process_time
from typing import Any

import pandas as pd
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from benchmarks.shapes import Shape, shapes
from forestlab import ForestClassifier, ForestRegressor

TARGET = 4


def fit_seconds(kind: Any, shape: Shape, trees: int, repeats: int) -> float:
    X, seconds = pd.DataFrame(shape.X).add_prefix("x"), []
    kind(1).fit(X[:20], shape.y[:20])  # loads the compiled code
    for seed in range(repeats):
        started = process_time()
        kind(trees, max_features=shape.m, random_state=seed).fit(X, shape.y)
        seconds.append(process_time() - started)
    return min(seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--share", type=float, default=1.0, help="of each table's trees, for a brief check")
    parser.add_argument("--repeats", type=int, default=3)
    asked = parser.parse_args()
    ratios = []
    print("| Table | Trees | m | forestlab (s) | scikit-learn (s) | Ratio |\n|---|---|---|---|---|---|")
    for shape in shapes(asked.data):
        trees = max(1, round(asked.share * shape.trees))
        kinds = (
            (ForestClassifier, RandomForestClassifier) if shape.n_classes else (ForestRegressor, RandomForestRegressor)
        )
        ours, theirs = (fit_seconds(kind, shape, trees, asked.repeats) for kind in kinds)
        ratios.append(theirs / ours)
        print(f"| {shape.name} | {trees} | {shape.m} | {ours:.3f} | {theirs:.3f} | {ratios[-1]:.1f}× |", flush=True)
    print(f"\nGeometric mean: {geometric_mean(ratios):.1f}× (target {TARGET}×)")


if __name__ == "__main__":
    main()
