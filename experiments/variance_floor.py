"""The variance of an average of B trees is ρσ² + (1 − ρ)σ²/B, so more trees can only reach the floor ρσ².

σ² and ρ describe a tree's prediction at one point across training sets, so they can only be measured on generated data.
"""

import numpy as np
import pandas as pd
from scipy.stats import binom
from sklearn.datasets import make_friedman1

import forestlab as fl

TRAINING_SETS, ROWS = 50, 100
M_VALUES = (1, 3, 6, 10)  # of 10 features, so the last is bagging
SIZES = (1, 2, 4, 8, 16, 32, 64)
SPARE = 12  # σ² and ρ come from trees of their own, so that the formula has something to predict


def run(study: fl.Study) -> None:
    X_test, truth = make_friedman1(300, noise=0.0, random_state=TRAINING_SETS)
    sets = [make_friedman1(ROWS, noise=1.0, random_state=seed) for seed in range(TRAINING_SETS)]
    parts, curves = [], []
    for m in study.steps(M_VALUES, "forests on many training sets"):
        forests = (
            fl.grow(X, y, trees=SPARE + max(SIZES), m=m, seed=seed, engine=study.engine)
            for seed, (X, y) in enumerate(sets)
        )
        answers = np.array([forest.by_tree(X_test) for forest in forests])  # (sets, trees, points)
        spare, trees = answers[:, :SPARE], answers[:, SPARE:]

        within = spare.var(axis=1, ddof=1).mean()
        floor = spare.mean(axis=1).var(axis=0, ddof=1).mean() - within / SPARE
        sigma2, rho = floor + within, floor / (floor + within)
        for size in SIZES:
            measured = trees[:, :size].mean(axis=1).var(axis=0, ddof=1).mean()
            formula = rho * sigma2 + (1 - rho) * sigma2 / size
            curves.append({"m": m, "trees": size, "measured": measured, "formula": formula})

        variance = curves[-1]["measured"]
        # The mean over training sets still has some variance of its own, which is not bias.
        bias2 = np.mean((trees.mean(axis=(0, 1)) - truth) ** 2) - variance / TRAINING_SETS
        similarity = np.mean([np.corrcoef(one)[np.triu_indices(SPARE, 1)].mean() for one in spare])
        parts.append(
            {"m": m, "sigma2": sigma2, "rho": rho, "bias2": bias2, "variance": variance, "similarity": similarity}
        )

    by_m, table, votes = pd.DataFrame(parts).set_index("m"), pd.DataFrame(curves), majority_vote()
    gap = (table["measured"] / table["formula"] - 1).abs().max()
    bagging, smallest = by_m.loc[10], by_m.loc[1]
    study.log(by_m=by_m, variance=table, votes=votes, largest_gap=gap, bagging_rho=bagging["rho"])
    study.say(
        f"Trees that share a training set are correlated, ρ = {bagging['rho']:.3f} in bagging, so averaging takes the "
        f"variance from {bagging['sigma2']:.1f} towards a floor of ρσ² = {bagging['rho'] * bagging['sigma2']:.2f} "
        "and no lower.",
        f"Over {TRAINING_SETS} training sets, the measured variance stays within {gap:.1%} of ρσ² + (1 − ρ)σ²/B.",
        f"m = 1 lowers ρ to {smallest['rho']:.3f}, and pays for it in squared bias: {smallest['bias2']:.1f} against "
        f"{bagging['bias2']:.1f}.",
    )


def majority_vote() -> pd.DataFrame:
    """How often most of B independent classifiers are wrong. A coin settles a tie."""
    voters = np.arange(1, 102)
    return pd.concat(
        pd.DataFrame({"each": error, "voters": voters}).assign(
            majority=binom.sf(voters // 2, voters, error) + binom.pmf(voters / 2, voters, error) / 2
        )
        for error in (0.3, 0.4, 0.45, 0.55)
    )


if __name__ == "__main__":
    fl.main(run)
