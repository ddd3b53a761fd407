"""Bagging against the forest: a smaller m makes the trees less alike, and each of them weaker."""

import pandas as pd
from sklearn.datasets import make_classification

import forestlab as fl


def run(study: fl.Study) -> None:
    X, y = make_classification(500, 20, n_informative=10, n_redundant=5, random_state=42)
    result = study.sweep(
        "each m", fl.frame(X, y), "y", models="bagging,forest", m="1..5,7,10,14", test_size=0.3, stratify=False
    )
    by_m = {run.settings.m: run for run in result.runs}

    # `similarity` is the mean correlation between two trees' test predictions. Repeat 0 uses the seed itself.
    first_bagging, first_forest = (by_m[m].table("repeats").iloc[0] for m in (20, 4))
    study.log(
        bagging_similarity=first_bagging["similarity"],
        forest_similarity=first_forest["similarity"],
        bagging_test_error=first_bagging["test_error"],
        forest_test_error=first_forest["test_error"],
    )

    table = pd.DataFrame([{"m": m, **run.metrics} for m, run in sorted(by_m.items())]).set_index("m")
    study.log(by_m=table[["similarity", "tree_error", "oob_error", "test_error"]])
    alike, alone = table["similarity"], table["tree_error"]
    study.say(
        f"Bagged trees all reach for the same strong features, and their predictions correlate at {alike[20]:.2f}; "
        f"that falls to {alike[4]:.2f} if each split sees m = 4 of the 20, and to {alike[1]:.2f} if it sees one.",
        f"The price is weaker trees: one alone errs {alone[20]:.1%}, {alone[4]:.1%} and {alone[1]:.1%} of the time.",
        f"Together they have OOB error {table['oob_error'][20]:.1%} as bagging and {table['oob_error'][4]:.1%} as a "
        f"forest with m = 4, and test error {table['test_error'][20]:.1%} and {table['test_error'][4]:.1%}.",
    )


if __name__ == "__main__":
    fl.main(run)
