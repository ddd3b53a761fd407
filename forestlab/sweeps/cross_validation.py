"""Refitting the contenders on the same folds of the training rows, where the test rows are too few to decide."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from forestlab.conclusions import contenders
from forestlab.forest.threads import ordered_map
from forestlab.forest.training import FOLDS
from forestlab.kinds import OUTSIDE
from forestlab.records import Run
from forestlab.sweeps.fitting import fit_predictor
from forestlab.sweeps.inputs import SweepInputs, repeat_seed
from forestlab.sweeps.outputs import prediction_table
from forestlab.sweeps.progress import Meter

MOST_ROUNDS = 3
ROWS_OF_ALL_ROUNDS = 2_400  # another round only averages out the folds' luck, which a larger table does by itself
FEW_UNITS = 5_000  # rows or groups, of which the usual test share is 1,000
MOST_ROWS = 20_000


def rounds(inputs: SweepInputs) -> int:
    """How often the folds are drawn; 0 where the sweep's own held-out rows serve.

    A test file is judged on its own rows, and new splits already score most of them.
    """
    spec, dataset, (train, test) = inputs.spec, inputs.dataset, inputs.first_split
    groups = dataset.kept_together
    rows = np.concatenate([train, test])
    units = len(rows if groups is None else np.unique(groups[rows]))
    if spec.resplit or dataset.held_out.any() or units >= FEW_UNITS or len(train) > MOST_ROWS:
        return 0
    return int(np.clip(ROWS_OF_ALL_ROUNDS // len(train), 1, min(spec.most_repeats, MOST_ROUNDS)))


def cross_validate(inputs: SweepInputs, runs: Sequence[Run], threads: int, meter: Meter) -> pd.DataFrame:
    """As a run's `predictions`, with its `position` in the grid.

    The folds depend on the split alone, so sweeps of the same rows share them. Nothing is tuned again.
    """
    count, spec = rounds(inputs), inputs.spec
    if not count or runs[0].sweep.details.estimator or runs[0].kind is OUTSIDE:
        return pd.DataFrame()
    split, training = inputs.fold(0).split, inputs.fold(0).training
    folds = [training.folds(FOLDS, repeat_seed(spec.split_seed, repeat)) for repeat in range(count)]
    sets = [[training.take(rest) for rest, _ in own] for own in folds]
    work = [(run, repeat) for run in contenders(runs) for repeat in range(min(count, run.repeats))]
    outputs = np.full((len(work), len(training.y), training.outputs), np.nan)

    def hold_out(place: tuple[int, int]) -> None:
        (run, repeat), fold = work[place[0]], place[1]
        seed, rows = repeat_seed(repeat_seed(spec.seed_of(run.kind), repeat), fold + 1), folds[repeat][fold][1]
        settings = replace(run.settings, trees=run.planned_trees)
        predictor = fit_predictor(sets[repeat][fold], settings, seed, settled=run.metrics)
        outputs[place[0], rows] = predictor(training.X[rows])

    for _ in ordered_map(hold_out, product(range(len(work)), range(len(folds[0]))), threads):
        meter.announce("Cross-validating the contenders")
    tables = []
    for (run, repeat), output in zip(work, outputs, strict=True):
        place, scored = {"position": np.int32(run.position), "repeat": np.int32(repeat)}, ~np.isnan(output[:, 0])
        tables.append(pd.DataFrame(place | prediction_table([("cv", split.train[scored], output[scored])], inputs)))
    return pd.concat(tables, ignore_index=True)
