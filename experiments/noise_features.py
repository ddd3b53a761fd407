"""Three useful features among a hundred: a small m rarely offers a split any of them."""

from math import comb

import numpy as np
import pandas as pd

import forestlab as fl

FEATURES, USEFUL = 100, 3


def run(study: fl.Study) -> None:
    # The class says whether (x1, x2, x3) lies outside a ball that holds about half of the points.
    X = np.random.default_rng(42).normal(size=(600, FEATURES))
    y = ((X[:, :USEFUL] ** 2).sum(axis=1) > 2.37).astype(int)
    result = study.sweep("each m", fl.frame(X, y), "y", test_size=0.4, models="bagging,forest", m="1,3,10,20,33,60")
    rows = [{"m": run.settings.m, **run.metrics} for run in result.runs]
    table = pd.DataFrame(rows).set_index("m").sort_index()[["oob_error", "test_error"]]
    table["useful_offered"] = [1 - comb(FEATURES - USEFUL, m) / comb(FEATURES, m) for m in table.index]

    found = result.conclusions
    error, offered = table["oob_error"], table["useful_offered"]
    study.log(by_m=table, recommended_m=found.tuning["m"].recommended)
    study.say(
        f"With {USEFUL} useful features among {FEATURES}, OOB error is {error[1]:.1%} at m = 1, {error[10]:.1%} at the "
        f"usual m = 10 and {error[100]:.1%} for bagging.",
        f"At m = 10 only {offered[10]:.0%} of the splits are offered a useful feature, and the rest must cut on noise.",
        f"Much noise therefore calls for a large m: the sweep recommends {found.tuning['m'].recommended}, and its "
        f"ranking starts with {', '.join(found.features.top(USEFUL))}.",
    )


if __name__ == "__main__":
    fl.main(run)
