"""Each tree's own order of the levels, as scikit-learn steps.

A column for every tree and text feature would make the table hundreds of times wider. So all levels are numbered
once, and each tree looks its places up just before it predicts.
"""

from functools import partial
from typing import Any

import numpy as np
from sklearn.pipeline import FeatureUnion
from sklearn.preprocessing import FunctionTransformer

from forestlab.arrays import Features
from forestlab.forest.jit import Indices, Integers
from forestlab.models.readers import chain, method


class LevelOrders:
    """`encoded[j]` is feature j's column in the encoder's output, and `columns[j]` its column in a tree's input."""

    def __init__(self, level_starts: Indices, encoded: Integers) -> None:
        unordered = np.flatnonzero(np.diff(level_starts))
        self._text = encoded[unordered]
        self.width = len(encoded) + len(unordered)
        self.columns = encoded.copy()
        self.columns[unordered] = np.arange(len(encoded), self.width)
        self._blank = np.zeros((1, len(encoded)))
        # Levels are numbered from 1, and a missing one is 0. `fmax` passes over NaN, so other columns keep theirs.
        first, floor = np.zeros(len(encoded)), np.full(len(encoded), np.nan)
        first[self._text], floor[self._text] = level_starts[unordered] + 1, 0
        numbering = chain(
            method("__add__", first), FunctionTransformer(partial(np.fmax, floor)), method("astype", "f4")
        )
        self.shared_steps = [("number_levels", self._fitted(numbering))] if len(unordered) else []

    def step(self, places: Features) -> FeatureUnion:
        """It appends a column of places for each text feature."""
        look_up = FunctionTransformer(partial(np.take, np.append(np.float32(np.nan), places)))
        own = chain(method("take", self._text, 1), method("astype", "intp"), look_up)
        return self._fitted(FeatureUnion([("values", "passthrough"), ("places", own)]))

    def _fitted(self, step: Any) -> Any:
        return step.set_output(transform="default").fit(self._blank)
