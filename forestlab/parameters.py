"""One configuration of a sweep, with every value resolved."""

from dataclasses import dataclass
from typing import Literal

from forestlab.kinds import KINDS, Kind

Task = Literal["classification", "regression"]
Model = Literal["tree", "bagging", "forest"]
Engine = Literal["native", "sklearn"]
Criterion = Literal["gini", "entropy", "squared_error"]


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What to grow. The names are scikit-learn's, except `trees` (B) and `m` (features per split)."""

    model: Model
    engine: Engine
    trees: int  # 1 for a single tree
    m: int  # p for a single tree and for bagging
    criterion: Criterion
    max_depth: int | None = None
    min_samples_leaf: int = 1
    ccp_alpha: float | Literal["cv"] = 0.0  # "cv", for a single tree: chosen by cross-validation on the training rows
    max_samples: float = 1.0  # the share of training rows drawn for each tree
    replace: bool = True
    class_weight: Literal["balanced"] | None = None

    @property
    def kind(self) -> Kind:
        return KINDS[self.model]
