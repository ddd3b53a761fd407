"""SplitMix64: a generator that costs nothing to seed, so every tree has a stream of its own."""

import numpy as np

from forestlab.forest.jit import Indices, Words, inlined

_STEP = np.uint64(0x9E3779B97F4A7C15)
_FIRST_MIX = np.uint64(0xBF58476D1CE4E5B9)
_SECOND_MIX = np.uint64(0x94D049BB133111EB)

GROWING, PERMUTING, ORDERING = 0, 1, 2


def tree_seeds(seed: int, purpose: int, trees: int) -> Words:
    """A seed for each tree. Asking for more trees leaves the earlier seeds as they were."""
    return np.random.SeedSequence(seed, spawn_key=(purpose,)).generate_state(trees, np.uint64).astype(np.uint64)


@inlined
def below(state: Words, limit: int) -> np.uint32:
    """A uniform draw from 0 to limit − 1, which advances `state[0]`."""
    state[0] += _STEP
    bits = state[0]
    bits = (bits ^ (bits >> np.uint64(30))) * _FIRST_MIX
    bits = (bits ^ (bits >> np.uint64(27))) * _SECOND_MIX
    # 38 random bits times a limit under 2**26 fits in a word.
    return np.uint32(((bits >> np.uint64(26)) * np.uint64(limit)) >> np.uint64(38))


@inlined
def bell(state: Words) -> float:
    """A triangular draw with mean 0 and variance 1."""
    return (np.float64(below(state, 2**25)) - np.float64(below(state, 2**25))) * (6**0.5 / 2**25)


@inlined
def draw_next(state: Words, items: Indices, drawn: int) -> np.uint32:
    """One step of a Fisher–Yates shuffle: move a random item of items[drawn:] to the front of that part."""
    other = drawn + below(state, len(items) - drawn)
    items[drawn], items[other] = items[other], items[drawn]
    return items[drawn]
