"""Values that come in units, which are groups or blocks of time, and how alike those of one unit are."""

import numpy as np

from forestlab.arrays import Floats, Units
from forestlab.weights import Weights


def typical_size(units: Units, weights: Weights = None) -> float:
    """The size of the unit that a value picked at random is in. A unit that one value outweighs counts as small."""
    squares = np.square(np.bincount(units, weights), dtype=float).sum()
    return float(squares / (units.size if weights is None else weights @ weights))


def likeness(values: Floats, units: Units) -> float:
    """The correlation between two values of one unit. It is 1 where nothing speaks against that."""
    centred = values - values.mean()
    (sizes, sums), squares = by_unit(centred, units), float(centred @ centred)
    if not squares or sizes.size in (1, values.size):
        return 1.0
    within = (squares - float((sums * sums / sizes).sum())) / (values.size - sizes.size)
    return float(np.clip(1 - within / values.var(ddof=1), 0, 1))


def by_unit(values: Floats, units: Units) -> tuple[Floats, Floats]:
    sizes = np.bincount(units)
    return sizes[sizes > 0].astype(float), np.bincount(units, values)[sizes > 0].astype(float)


def design_effect(values: Floats, units: Units, weights: Weights = None) -> float:
    """How many of these values tell as much as one independent value, the unevenness of their weights aside."""
    return 1 + (typical_size(units, weights) - 1) * likeness(values, units)
