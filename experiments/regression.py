"""Forests in regression: what they gain on a curved problem, and two things that a straight line does better."""

import numpy as np
import pandas as pd
from sklearn.datasets import make_friedman1, make_regression
from sklearn.linear_model import RidgeCV

import forestlab as fl

SIZES = (30, 100, 300, 1000)
TEST_ROWS = 1000
ALPHAS = np.logspace(-3, 3, 13)


def run(study: fl.Study) -> None:
    result = study.sweep("friedman", "friedman", name="friedman", m="1,2,3,5,7")
    mse = {run.name: run.metrics["test_error"] for run in result.runs}
    study.log(tree_mse=mse["tree"], bagging_mse=mse["bagging"], forest_mse=mse["forest m=3"])
    study.say(
        f"On Friedman's curved function the test MSE falls from {mse['tree']:.1f} for one tree to "
        f"{mse['bagging']:.1f} for bagging and {mse['forest m=3']:.1f} for a forest with m = p/3; only x1 to x5 "
        f"enter the function, and the ranking starts with {', '.join(result.conclusions.features.top(5))}."
    )
    extrapolate(study)
    against_ridge(study)


def extrapolate(study: fl.Study) -> None:
    rng = np.random.default_rng(42)
    x = rng.uniform(0, 10, size=(120, 1))
    y = 2 * x[:, 0] + rng.normal(0, 1.5, size=120)
    grid = np.linspace(0, 16, 161)[:, None]
    lines = pd.DataFrame({"x": grid[:, 0], "truth": 2 * grid[:, 0]})
    lines["forest"] = fl.grow(x, y, engine=study.engine).predict(grid)
    lines["ridge"] = RidgeCV(ALPHAS).fit(x, y).predict(grid)
    study.log(extrapolation=lines, points=pd.DataFrame({"x": x[:, 0], "y": y}))
    end = lines.iloc[-1]
    study.say(
        f"A forest cannot leave the range that it has seen: trained on x up to 10, it answers {end['forest']:.1f} at "
        f"x = {end['x']:.0f}, where the truth is {end['truth']:.0f} and ridge says {end['ridge']:.1f}."
    )


def against_ridge(study: fl.Study) -> None:
    rows = max(SIZES) + TEST_ROWS
    problems = {
        "linear": make_regression(rows, 10, n_informative=10, noise=40, random_state=42),
        "curved": make_friedman1(rows, noise=1.0, random_state=42),
    }
    scores = []
    for problem, (X, y) in problems.items():
        X_test, y_test = X[-TEST_ROWS:], y[-TEST_ROWS:]
        for n in study.steps(SIZES, f"{problem} data"):
            forest = fl.grow(X[:n], y[:n], trees=100, m=5, engine=study.engine)
            for name, model in (("forest", forest), ("ridge", RidgeCV(ALPHAS).fit(X[:n], y[:n]))):
                r2 = 1 - np.mean((model.predict(X_test) - y_test) ** 2) / y_test.var()
                scores.append({"problem": problem, "rows": n, "model": name, "r2": r2})
    table = pd.DataFrame(scores)
    study.log(ridge=table)
    r2_of = table.set_index(["problem", "model", "rows"])["r2"]
    study.say(
        f"On linear data ridge reaches R² {r2_of['linear', 'ridge', 30]:.2f} with 30 rows, against the forest's "
        f"{r2_of['linear', 'forest', 1000]:.2f} with 1,000; on the curved data, with 1,000 rows each, the forest has "
        f"{r2_of['curved', 'forest', 1000]:.2f} and ridge {r2_of['curved', 'ridge', 1000]:.2f}."
    )


if __name__ == "__main__":
    fl.main(run)
