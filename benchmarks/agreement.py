"""Do the two engines agree within seed noise on every public table?

python -m benchmarks.agreement --data FOLDER
"""

import argparse
from pathlib import Path

import numpy as np
from scipy import stats

from benchmarks.shapes import TARGETS, Shape
from forestlab.data.loading import load
from forestlab.data.splitting import split
from forestlab.parameters import Engine
from forestlab.profile import ReadOptions

SEEDS, TREES = 10, 50


def figures(shape: Shape, X_test: np.ndarray, y_test: np.ndarray, engine: Engine) -> np.ndarray:
    """A row per seed: OOB error, test error, then each feature's MDI."""
    fits = (shape.fit(X_test, y_test, engine, seed, threads=2) for seed in range(SEEDS))
    return np.array(
        [[f.curves["oob_error"][-1], f.curves["test_error"][-1], *f.importances["mdi"].value] for f in fits]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of the public tables")
    folder = parser.parse_args().data
    print("| Table | OOB error | p | Test error | p | Least p of an MDI, × features |\n|---|---|---|---|---|---|")
    for name, target in TARGETS.items():
        data = load(folder / f"{name}.csv", target=target, options=ReadOptions(independent=True))
        parts = split(data, test_size=0.2, seed=42)
        features, classes = data.X.shape[1], len(data.profile.classes)
        m = int(features**0.5) if classes else max(features // 3, 1)
        shape = Shape(name, data.X[parts.train], data.y[parts.train], classes, TREES, m)
        native, sklearn = (figures(shape, data.X[parts.test], data.y[parts.test], e) for e in ("native", "sklearn"))
        p = np.nan_to_num(stats.ttest_ind(native, sklearn, equal_var=False).pvalue, nan=1)
        errors = [f"{native[:, i].mean():.4g} / {sklearn[:, i].mean():.4g} | {p[i]:.2f}" for i in (0, 1)]
        print(f"| {name} | {' | '.join(errors)} | {min(1, p[2:].min() * features):.2f} |", flush=True)


if __name__ == "__main__":
    main()
