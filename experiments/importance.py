"""One tree's importances against an ensemble's, MDI against permutation, and MDI's taste for many values."""

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification

import forestlab as fl


def run(study: fl.Study) -> None:
    X, y = make_classification(800, 10, n_informative=5, n_redundant=2, random_state=42)
    result = study.sweep(
        "rankings", fl.frame(X, y), "y", m="sqrt", test_size=0.25, stratify=False, test_permutation=True
    )
    tree, bagging, forest = (first_repeat(run) for run in result.runs)
    mdi = pd.DataFrame(
        {"tree": tree["value"]["mdi"], "bagging": bagging["value"]["mdi"], "bagging_sd": bagging["sd"]["mdi"]}
    )
    study.log(mdi=mdi, **{f"mdi_{model}_{name}": mdi[model][name] for model in mdi for name in mdi.index})

    widest = mdi["bagging_sd"].idxmax()
    agreement = forest["value"]["mdi"].corr(forest["value"]["oob_permutation"], method="spearman")
    study.log(rank_agreement=agreement)
    study.say(
        f"One tree's importances are one draw among many: across 200 bagged trees, the MDI of {widest} is "
        f"{mdi['bagging'][widest]:.3f} with a spread of {mdi['bagging_sd'][widest]:.3f}.",
        f"Where all features are continuous, the forest's MDI and OOB permutation rank them much alike "
        f"(rank correlation {agreement:.2f}).",
    )
    many_values(study)


def many_values(study: fl.Study, n: int = 1000) -> None:
    """Only a coin flip says anything about the target. The other features offer ever more places to cut."""
    rng = np.random.default_rng(42)
    table = pd.DataFrame({"useful, 2 values": rng.integers(0, 2, n)})
    for levels in (2, 4, 10, 20):
        table[f"noise, {levels} values"] = rng.integers(0, levels, n)
    table["noise, continuous"] = rng.normal(size=n)
    table["y"] = table["useful, 2 values"] ^ (rng.random(n) < 0.3)

    (forest,) = study.sweep("many values", table, "y", models="forest", m="sqrt").runs
    found = forest.table("importances").pivot_table("value", "feature", "method", observed=True)
    study.log(bias=found[["mdi", "oob_permutation", "mdi_oob"]])
    useful, noise = found.loc["useful, 2 values"], found.loc["noise, continuous"]
    study.say(
        f"MDI rewards places to cut: it gives continuous noise {noise['mdi']:.0%} of the total and the one useful "
        f"feature {useful['mdi']:.0%}, while shuffling them moves the error by "
        f"{100 * abs(noise['oob_permutation']):.1f} and {100 * useful['oob_permutation']:.1f} points."
    )


def first_repeat(run: fl.Run) -> pd.DataFrame:
    """By method and feature, the importances of the repeat that uses the seed itself."""
    table = run.table("importances").astype({"method": str, "feature": str})
    return table[table["repeat"] == 0].set_index(["method", "feature"])


if __name__ == "__main__":
    fl.main(run)
