"""A weight and a weighted target in one integer, so that one exact addition sums both.

The low bits hold the weight, and the high bits the target in fixed point. The point is set anew for each node, from
its size and spread: the target keeps 61 − log₂(weight) bits of the node's total, and two classes lose nothing.
"""

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros

from experiments.forest.arrays import Counts, Floats, Indices, Integers, signed
from experiments.forest.jit import inlined


@inlined
def weight_bits(total: float) -> int:
    return 64 - leading_zeros(signed(total))


@inlined
def pack_rows(
    y: Floats, in_bag: Counts, rows: Indices, total: float, mean: float, variance: float, packed: Integers
) -> None:
    bits = weight_bits(total)
    scale = (1 << (61 - bits)) / (total * np.sqrt(variance))  # the distances from the mean add up to at most that
    for i in range(len(rows)):
        packed[i] = in_bag[rows[i]] * ((signed((y[rows[i]] - mean) * scale) << bits) + 1)


@inlined
def unpack(packed: int, bits: int) -> tuple[float, float]:
    """The weight and the weighted target."""
    return float(packed & ((1 << bits) - 1)), float(packed >> bits)
