"""Are subgroups flagged only when they do worse, and probabilities only when they are off? Seeded simulations.

    python -m benchmarks.subgroups [--trials 400] [--fits 100] [--seed 0]

The first table draws losses directly, the second fits forests, and the third draws probabilities.
"""

import argparse
from itertools import product

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from benchmarks.harness import fit_forest
from forestlab.conclusions.reliability import reliability_table
from forestlab.conclusions.subgroups import by_subgroup, subgroup_table
from forestlab.data.loading import load
from forestlab.periods import blocks

SHARES = {"2 (90:10)": [0.9, 0.1], "5 equal": [0.2] * 5, "20 unequal": 1 / np.arange(2, 22) / sum(1 / np.arange(2, 22))}
NOISES = {
    "normal": lambda rng, n: rng.normal(size=n),
    "t(3)": lambda rng, n: rng.standard_t(3, n),
    "lognormal": lambda rng, n: rng.lognormal(size=n) - np.exp(0.5),
}
RATES = {"5% wrong": 0.05, "25% wrong": 0.25}
TIES = ("independent", "in groups", "along time")
GROUP_ROWS, MEMORY = 10, 0.9


def drawn(rng: np.random.Generator, kind: str, shares: str, tie: str, planted: bool, n: int = 600) -> pd.DataFrame:
    """A table of subgroups. If `planted`, the second has 2.5 times the error.

    Groups differ in error, and each lies in one subgroup. Along time the error drifts, and subgroups are periods.
    """
    unit, luck = np.arange(n), np.ones(n)
    codes = rng.choice(len(SHARES[shares]), n, p=SHARES[shares])
    if tie == "in groups":
        unit //= GROUP_ROWS
        codes, luck = codes[unit], rng.gamma(4, 1 / 4, n)[unit]
    elif tie == "along time":
        drift = lfilter([np.sqrt(1 - MEMORY**2)], [1, -MEMORY], rng.normal(size=2 * n))[n:]
        unit, codes, luck = blocks(unit.astype(float)), np.sort(codes), np.exp(drift / 2 - 1 / 8)
    scale = np.where(planted & (codes == 1), 2.5, 1) * luck
    loss = rng.random(n) < RATES[kind] * scale if kind in RATES else np.square(NOISES[kind](rng, n) * scale)
    rows = pd.DataFrame({"loss": loss.astype(float), "baseline": 1.0, "trained": False})
    labels = pd.Series(pd.Categorical(codes))
    return subgroup_table(rows if tie == "independent" else rows.assign(unit=unit), labels, kind in RATES)


def fitted(rng: np.random.Generator, kind: str, planted: bool, n: int = 600) -> pd.DataFrame:
    """The same from a forest's OOB and test rows, by a column that is no feature."""
    X, codes = rng.normal(size=(n, 3)), rng.integers(5, size=n)
    y = X[:, 0] + 0.5 * NOISES.get(kind, NOISES["normal"])(rng, n) * np.where(planted & (codes == 1), 3, 1)
    table = pd.DataFrame(X, columns=list("abc")).assign(y=y if kind in NOISES else np.where(y > 0, "yes", "no"))
    run = fit_forest(load(table, target="y"), trees=30, repeats=1)
    return by_subgroup(run, pd.Series(pd.Categorical(codes), name="site")).table


def _rates(draw, trials: int) -> str:
    alarms = np.mean([draw(False)["worse"].any() for _ in range(trials)])
    found = np.mean([draw(True).query("subgroup == 1")["worse"].any() for _ in range(trials // 4)])
    return f"{alarms:.1%} | {found:.0%} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in (("trials", 400), ("fits", 100), ("seed", 0)):
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    rng = np.random.default_rng(options.seed)
    print("| Losses | Subgroups | Rows | Flagged by chance | Planted one found |\n|---|---|---|---|---|")
    for case in product((*RATES, *NOISES), SHARES, TIES):
        rates = _rates(lambda planted, case=case: drawn(rng, *case, planted), options.trials)
        print(f"| {' | '.join(case)} | {rates}")
    print("\n| Forest | Flagged by chance | Planted one found |\n|---|---|---|")
    for kind in ("classes", "normal", "lognormal") if options.fits else ():
        print(f"| {kind} | {_rates(lambda planted, kind=kind: fitted(rng, kind, planted), options.fits)}")
    print("\n| Rows | True probabilities called off | Log-odds halved, called off |\n|---|---|---|")
    for n in (200, 2000):
        truths = rng.beta(0.7, 0.7, (options.trials, n))
        shy = np.sqrt(truths) / (np.sqrt(truths) + np.sqrt(1 - truths))
        happened = (rng.random(truths.shape) < truths).astype(float)
        off = (
            np.mean([each["off"].any() for each in map(reliability_table, said, happened)]) for said in (truths, shy)
        )
        print(f"| {n:,} | {' | '.join(f'{share:.1%}' for share in off)} |")


if __name__ == "__main__":
    main()
