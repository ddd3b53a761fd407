"""Does the default engine reproduce published test errors?

python -m benchmarks.published --data FOLDER
"""

import argparse
import math
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import forestlab as fl

# By table: the target, and the test error in percent of Breiman (2001), Table 2, "single input".
BREIMAN = {
    "sonar": ("Class", 18.0),
    "glass": ("Type", 21.2),
    "diabetes": ("diabetes", 24.3),
    "breast_cancer": ("Class", 2.7),
}
# The Elements of Statistical Learning, 2nd edition, section 15.2.
SPAM = {"forest": 4.88, "bagging": 5.4}
BREIMAN_MARGIN, SPAM_MARGIN = 2.0, 0.6


class Row(NamedTuple):
    table: str
    run: fl.Run
    published: float
    margin: float


def reproduce(folder: Path, store: str, engine: str) -> Iterator[Row]:
    for name, (target, published) in BREIMAN.items():
        (run,) = fl.sweep(
            folder / f"{name}.csv",
            target,
            task="classification",
            models="forest",
            m=1,
            trees=100,
            repeats=100,
            resplit=True,
            test_size=0.1,
            stratify=False,
            independent=True,
            engine=engine,
            store=store,
        ).runs
        yield Row(name, run, published, BREIMAN_MARGIN)
    spam = fl.sweep(
        folder / "spam_esl_train.csv",
        "type",
        test_file=folder / "spam_esl_test.csv",
        independent=True,
        models="bagging,forest",
        m="sqrt",
        trees=500,
        repeats=5,
        engine=engine,
        store=store,
    )
    yield from (Row("spam", run, SPAM[run.settings.model], SPAM_MARGIN) for run in spam.runs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of the public tables")
    parser.add_argument("--engine", default=fl.SweepSpec().engine)
    parser.add_argument("--store", help="keep the sweeps here (default: a temporary folder)")
    arguments = parser.parse_args()
    misses = []
    print("| Table | Model | Published | forestlab | Difference | Allowed |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        for table, run, published, margin in reproduce(arguments.data, arguments.store or scratch, arguments.engine):
            error, se = 100 * run.metrics["test_error"], 100 * run.metrics["test_error_sd"] / math.sqrt(run.repeats)
            cells = table, run.name, published, f"{error:.2f} ± {se:.2f}", f"{error - published:+.2f}", margin
            print(f"| {' | '.join(map(str, cells))} |", flush=True)
            if abs(error - published) > margin:
                misses.append(f"{table} ({run.name})")
    if misses:
        sys.exit(f"Outside the margin: {', '.join(misses)}.")


if __name__ == "__main__":
    main()
