"""Forward validation, for rows in time order: each later period is predicted by trees grown on all before it.

A row out of a bag has training rows on both sides of it, so its error is no forecast error, whatever the bags.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray

from forestlab.arrays import Floats
from forestlab.forest import Batch, Grower, TrainingSet
from forestlab.forest.jit import Indices, Words
from forestlab.forest.randomness import PERMUTING, tree_seeds
from forestlab.forest.threads import ordered_map
from forestlab.measure.curves import RunningVotes
from forestlab.measure.importances import PermutationSums
from forestlab.measure.measurement import Fit
from forestlab.measure.permutation import OutOfBag, node_labels, row_groups, walk_out_of_bag
from forestlab.measure.spread import RunningSpread
from forestlab.periods import forward_folds


def measure_forward(
    training: TrainingSet,
    fit: Fit,
    grow: Callable[[TrainingSet], Grower],
    seed: int,
    threads: int = 1,
    on_trees: Callable[[int], None] | None = None,
) -> Fit:
    """`fit` with forward figures in the place of its OOB ones."""
    assert training.times is not None
    folds = forward_folds(training.times)
    scored = np.concatenate([later for _, later in folds])
    judged, trees = training.take(scored), len(fit.curves["trees"])
    seeds, groups = tree_seeds(seed, PERMUTING, trees), row_groups(judged)
    predictions, curves = np.full((len(training.y), training.outputs), np.nan), np.zeros((2, trees))
    permutation = PermutationSums(training.X.shape[1], weighted=judged.weights is not None)
    spread = RunningSpread(len(scored), out_of_bag=True)
    by_period = []
    for earlier, later in folds:
        inside = np.isin(scored, later)
        in_parts = trees if fit.subforests else 0
        votes = RunningVotes(judged.y, training.outputs, judged.weights, out_of_bag=True, in_parts=in_parts)
        walk = partial(_walk, judged, inside, groups, seeds)
        for batch, labels, walked in ordered_map(walk, enumerate(grow(training.take(earlier)).batches), threads):
            votes.add(batch, labels, batch.leaf)
            permutation.add(walked)
            if fit.spread:
                spread.add(batch, batch.leaf)
            if on_trees:
                on_trees(0)
        predictions[later] = votes.predictions()[inside]
        by_period.append(votes.subforests())
        curves += np.array(votes.errors()) * (training.mass(later) / training.mass(scored) * training.loss_scale)

    fit = fit.without_oob()
    fit.forward = predictions
    if fit.spread:
        fit.spread["forward"] = np.full(len(training.y), np.nan)
        fit.spread["forward"][scored] = spread.sd()
    fit.curves |= {"forward_error": curves[0], "forward_loss": curves[1]}
    if periods := list(filter(None, by_period)):  # each row has votes in one of them
        sums, voters = (np.sum([getattr(each, name) for each in periods], axis=0) for name in ("votes", "voters"))
        fit.subforests["forward"] = periods[0]._replace(rows=scored[periods[0].rows], votes=sums, voters=voters)
    if fit.importances:
        fit.importances["forward_permutation"] = permutation.importance().scaled(training.loss_scale)
    return fit


def _walk(
    judged: TrainingSet, inside: NDArray[np.bool_], groups: Indices, seeds: Words, work: tuple[int, Callable[[], Batch]]
) -> tuple[Batch, Floats, OutOfBag]:
    """A batch as if the rows `inside` the period were the ones out of its bags.

    Donors come from every scored period, because a slow feature hardly varies within one.
    """
    index, grown = work[0], work[1]()
    shape, random = (grown.trees, len(inside)), np.random.default_rng([int(seeds[0]), index])
    batch = grown._replace(in_bag=np.tile(~inside, (grown.trees, 1)).astype(np.uint8), leaf=np.zeros(shape, np.uint32))
    labels, donors = node_labels(batch), random.integers(len(inside), size=shape, dtype=np.uint32)
    order = np.empty(len(inside) + 1, np.uint32)
    return batch, labels, walk_out_of_bag(judged, batch, labels, seeds[: batch.trees], groups, order, donors)
