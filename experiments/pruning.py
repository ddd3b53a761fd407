"""Depth, leaf size, ccp_alpha and the criterion, for one tree and for a forest; and the bootstrap against pasting."""

from typing import Any

import pandas as pd
from sklearn.datasets import make_classification

import forestlab as fl

BOTH = {"models": "tree,forest", "m": "sqrt"}
SHARES = {"models": "forest", "m": "sqrt"}
# A sweep for each setting: its name, the setting that varies, and the options.
SWEEPS: tuple[tuple[str, str, dict[str, Any]], ...] = (
    ("depth", "max_depth", BOTH | {"max_depth": "1,2,4,6,8,12,none"}),
    ("leaf", "min_samples_leaf", BOTH | {"min_samples_leaf": "1,3,10,30,100"}),
    ("alpha", "ccp_alpha", {"models": "tree", "ccp_alpha": "0,0.002,0.004,0.008,0.016,0.032,cv"}),
    ("criterion", "criterion", BOTH | {"criterion": "gini,entropy"}),
    ("bootstrap", "max_samples", SHARES | {"max_samples": "0.1,0.3,0.632,1"}),
    ("pasting", "max_samples", SHARES | {"max_samples": "0.1,0.3,0.632,0.9", "replace": False}),
)


def run(study: fl.Study) -> None:
    # A fifth of the labels are drawn at random, which gives a tree something to overfit.
    data = fl.frame(*make_classification(3000, 10, n_informative=5, flip_y=0.2, random_state=42))
    rows = []
    for part, setting, options in SWEEPS:
        for one in study.sweep(part, data, "y", trees=100, repeats=2, test_size=0.7, **options).runs:
            value = str(getattr(one.settings, setting)).lower()
            rows.append({"part": part, "model": one.settings.model, "value": value, **one.metrics})
    table = pd.DataFrame(rows).set_index(["part", "model", "value"])
    study.log(errors=table[["train_error", "test_error", "oob_error", "leaves"]])

    error = table["test_error"].to_dict()
    leaves = table["leaves"].to_dict()
    study.say(
        f"A single tree needs pruning: cutting it from {leaves['alpha', 'tree', '0.0']:.0f} leaves to about "
        f"{leaves['alpha', 'tree', 'cv']:.0f} takes its test error from {error['alpha', 'tree', '0.0']:.1%} to "
        f"{error['alpha', 'tree', 'cv']:.1%}.",
        f"A forest does not, because averaging removes the same variance: it has {error['depth', 'forest', 'none']:.1%}"
        f" with full trees and {error['depth', 'forest', '4']:.1%} at depth 4.",
        f"Little else matters here: entropy gives {error['criterion', 'forest', 'entropy']:.1%} against Gini's "
        f"{error['criterion', 'forest', 'gini']:.1%}, and pasting (63.2% of the rows, without replacement) gives "
        f"{error['pasting', 'forest', '0.632']:.1%}.",
    )


if __name__ == "__main__":
    fl.main(run)
