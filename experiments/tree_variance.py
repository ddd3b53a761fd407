"""Two trees, grown on two resamples of the same rows, draw different boundaries."""

import itertools

import numpy as np
import pandas as pd
from sklearn.datasets import make_moons

import forestlab as fl

RESAMPLES = 10


def run(study: fl.Study) -> None:
    X, y = make_moons(150, noise=0.3, random_state=42)
    rng = np.random.RandomState(42)
    samples = [rng.choice(len(y), size=len(y)) for _ in range(RESAMPLES)]

    trees = [
        fl.grow(X[rows], y[rows], "tree", seed=seed, engine=study.tree_engine)
        for seed, rows in enumerate(samples, start=1)
    ]
    forests = [
        fl.grow(X[rows], y[rows], "bagging", trees=100, seed=seed, engine=study.engine)
        for seed, rows in enumerate(study.steps(samples, "bagging each resample"), start=1)
    ]
    # Points that no model has seen show the difference best.
    X_new, _ = make_moons(2000, noise=0.3, random_state=0)
    first_pair = disagreement(trees[:2], X)
    between_trees, between_ensembles = disagreement(trees, X_new), disagreement(forests, X_new)

    study.log(
        disagreement=first_pair,
        tree_disagreement_on_new_points=between_trees,
        bagging_disagreement_on_new_points=between_ensembles,
        regions=pd.concat(tree.regions(X).assign(tree=number) for number, tree in enumerate(trees, start=1)),
        answers=pd.DataFrame({f"tree_{number}": tree.predict(X) for number, tree in enumerate(trees, start=1)}),
        points=pd.DataFrame({"x": X[:, 0], "y": X[:, 1], "truth": y.astype(str), "part": "train"}),
    )
    study.sweep("moons", fl.frame(X, y), "y", models="tree,bagging", test_size=0.3, stratify=False)
    study.say(
        f"Two trees, each grown on a resample of the same {len(y)} points, disagree about {first_pair:.1%} of them.",
        "A full tree follows every accident of its sample, so a few changed rows redraw its boundary.",
        f"On new points, pairs of such trees disagree {between_trees:.1%} of the time; "
        f"averaging 100 trees on each resample brings that down to {between_ensembles:.1%}.",
    )


def disagreement(models: list[fl.Trees], X: np.ndarray) -> float:
    """The share of rows on which two models differ, averaged over every pair."""
    answers = [model.predict(X) for model in models]
    return float(np.mean([a != b for a, b in itertools.combinations(answers, 2)]))


if __name__ == "__main__":
    fl.main(run)
