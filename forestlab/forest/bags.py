"""Which rows each tree gets."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from forestlab.arrays import Floats
from forestlab.forest.jit import Counts, Indices, Words, kernel
from forestlab.forest.randomness import below, draw_next
from forestlab.parameters import Settings

# From a random stream for each tree to (trees, rows): how often each row is in each bag. No bag may be empty.
# It may advance the streams in place, and the native engine then picks features from where they stand.
Bags = Callable[[Settings, Words], Counts]
MOST_EXPECTED_DRAWS = 150  # a count is one byte, which then has eight standard deviations to spare


def bag_size(units: int, settings: Settings) -> int:
    return max(int(settings.max_samples * units), 1)


def draw_bags(units: int, settings: Settings, streams: Words) -> Counts:
    """Bags of rows, or of any other units, drawn with equal chances."""
    in_bag = np.zeros((len(streams), units), np.uint8)
    _draw(streams, bag_size(units, settings), settings.replace, np.empty(units, np.uint32), in_bag)
    return in_bag


def draw_weighted_bags(weights: Floats, settings: Settings, streams: Words) -> Counts:
    """Bootstrap samples in which a row's chance follows its weight."""
    size, chances = bag_size(len(weights), settings), weights / weights.sum()
    if size * chances.max() > MOST_EXPECTED_DRAWS:
        raise ValueError(
            f"These weights would draw one row over {MOST_EXPECTED_DRAWS} times for each tree. Bring them closer, "
            "lower max_samples, or use class_weight='balanced'."
        )
    drawn = [np.random.default_rng(seed).multinomial(size, chances) for seed in streams]
    return np.array(drawn, np.uint8).reshape(len(streams), len(weights))


class Groups(NamedTuple):
    """Rows that belong together. Group g holds members[starts[g]:starts[g + 1]]."""

    of_row: Indices
    starts: Indices
    members: Indices

    @classmethod
    def of(cls, labels: ArrayLike) -> "Groups":
        _, of_row, sizes = np.unique(np.asarray(labels), return_inverse=True, return_counts=True)
        parts = of_row, np.append(0, sizes.cumsum()), np.argsort(of_row, kind="stable")
        return cls(*(part.astype(np.uint32) for part in parts))

    @property
    def size(self) -> int:
        return len(self.starts) - 1

    def draw_bags(self, settings: Settings, streams: Words) -> Counts:
        return draw_bags(self.size, settings, streams).take(self.of_row, axis=1)


@kernel
def _draw(streams: Words, size: int, replace: bool, urn: Indices, in_bag: Counts) -> None:
    for t in range(len(streams)):
        stream, bag = streams[t:], in_bag[t]
        if replace:
            for _ in range(size):
                bag[below(stream, len(bag))] += 1
        else:
            for unit in range(len(bag)):
                urn[unit] = unit
            for drawn in range(size):
                bag[draw_next(stream, urn, drawn)] = 1
