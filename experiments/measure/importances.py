"""Importances averaged over trees, in memory that does not grow with their number."""

from typing import NamedTuple

import numpy as np

from experiments.forest.arrays import Floats
from experiments.measure.out_of_bag import OutOfBag
from experiments.measure.structure import Structure


class Importance(NamedTuple):
    """By feature. `sd` is across trees (or shuffles); `se` is across rows, with `df` degrees of freedom, or NaN."""

    value: Floats
    sd: Floats
    se: Floats
    df: Floats

    @classmethod
    def without_se(cls, value: Floats, sd: Floats) -> "Importance":
        return cls(value, sd, np.full(len(value), np.nan), np.full(len(value), np.nan))

    def scaled(self, factor: float) -> "Importance":
        return Importance(self.value * factor, self.sd * factor, self.se * factor, self.df)


class _Moments:
    def __init__(self, features: int) -> None:
        self.count = 0
        self.sum, self.squares = np.zeros((2, features))

    def add(self, by_tree: Floats) -> None:
        self.count += len(by_tree)
        self.sum += by_tree.sum(axis=0)
        self.squares += (by_tree * by_tree).sum(axis=0)

    def importance(self) -> Importance:
        mean = self.sum / max(self.count, 1)
        return Importance.without_se(mean, np.sqrt((self.squares / max(self.count, 1) - mean**2).clip(min=0)))


class Importances:
    def __init__(self, features: int) -> None:
        self._mdi, self._permutation, self._mdi_oob, self._depth = (_Moments(features) for _ in range(4))
        self._group_rise: Floats | float = 0.0
        self._group_weight: Floats | float = 0.0

    def add(self, structure: Structure, oob: OutOfBag) -> None:
        total = structure.decrease.sum(axis=1, keepdims=True)
        gained, has_oob = total[:, 0] > 0, ~np.isnan(oob.error)
        self._mdi.add(structure.decrease[gained] / total[gained])
        self._depth.add(structure.minimal_depth[structure.depth > 0])
        self._mdi_oob.add(structure.mdi_oob[has_oob])
        self._permutation.add(oob.rise[has_oob])
        self._group_rise += oob.group_rise
        self._group_weight += oob.group_weight

    def by_method(self, loss_scale: float) -> dict[str, Importance]:
        methods = {"mdi": self._mdi.importance(), "minimal_depth": self._depth.importance()}
        if self._permutation.count:
            methods["oob_permutation"] = self._with_row_error(self._permutation.importance()).scaled(loss_scale)
            methods["mdi_oob"] = self._mdi_oob.importance().scaled(loss_scale)
        return methods

    def _with_row_error(self, importance: Importance) -> Importance:
        """The standard error of a ratio of sums, with the groups of rows as the sampled units."""
        weight = np.asarray(self._group_weight)
        groups = np.count_nonzero(weight)
        if groups < 2:
            return importance
        residuals = self._group_rise - weight[:, None] * importance.value
        se = np.sqrt((residuals * residuals).sum(axis=0) * groups / (groups - 1)) / weight.sum()
        return importance._replace(se=se, df=np.full(len(se), groups - 1.0))
