"""The kinds of model, defined once. Other code asks what a kind can do, not which one it is."""

from dataclasses import dataclass, replace
from typing import Literal

Ability = Literal["has_trees", "has_oob", "draws_features", "has_rounds"]


@dataclass(frozen=True)
class Kind:
    name: str  # as `--models` and a run's settings spell it
    label: str
    subject: str  # opens a sentence about a run, with its `trees` and `m` filled in
    colour: str
    has_trees: bool = False  # in our own flat record
    has_oob: bool = False  # its members each leave rows out of their bag, so it also has a curve against their number
    draws_features: bool = False  # a split chooses among m features, not all
    has_rounds: bool = False  # it is built up round by round, and has a curve against their number
    is_rival: bool = False  # `forestlab.rivals` fits it, from the training rows and the split's seed alone
    is_simple: bool = False  # a person can read it

    @property
    def is_one_tree(self) -> bool:
        return self.has_trees and not self.has_oob


# The colours have a middling luminance, so that one figure serves both themes. Blue against orange survives each kind
# of colour blindness, and a single tree also differs in line style and marker.
KINDS = {
    kind.name: kind
    for kind in (
        Kind("tree", "Single tree", "A single tree", "#cc4f8c", has_trees=True),
        Kind("bagging", "Bagging", "Bagging with {trees}", "#e08a00", has_trees=True, has_oob=True),
        Kind(
            "forest",
            "Forest",
            "A forest of {trees} with m = {m}",
            "#2f80d8",
            has_trees=True,
            has_oob=True,
            draws_features=True,
        ),
        Kind("linear", "Linear", "A linear model", "#aaa566", is_rival=True, is_simple=True),
        Kind("boosting", "Boosting", "Boosting", "#d41a3a", has_rounds=True, is_rival=True),
    )
}
OUTSIDE = Kind("outside", "Your own model", "Your own model", "#aa7766")  # known by its predictions alone
EVERY_KIND = KINDS | {OUTSIDE.name: OUTSIDE}
TREE_MODELS = tuple(name for name, kind in KINDS.items() if kind.has_trees)
# No sweep fits it, so ask `Run.kind` and not `Settings.kind` wherever a run is named or drawn.
# It enters as an analyst's own model, with the settings of the nearest forest.
EXTRA_TREES = replace(
    KINDS["forest"],
    name="extra trees",
    label="Extra trees",
    subject="An ExtraTrees ensemble of {trees} with m = {m}",
    colour="#009e73",
)
