"""What each leaf predicts."""

import numpy as np

from experiments.forest.arrays import Floats
from experiments.forest.batch import Batch
from experiments.forest.jit import inlined


def node_labels(batch: Batch) -> Floats:
    """For each node of the batch, its commonest class (the first, in a tie) or its mean."""
    return batch.value[:, 0].copy() if batch.value.shape[1] == 1 else batch.value.argmax(axis=1).astype(np.float64)


@inlined
def loss(label: float, truth: float, outputs: int) -> float:
    return (label - truth) ** 2 if outputs == 1 else 1.0 * (label != truth)
