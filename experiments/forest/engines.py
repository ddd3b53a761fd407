"""Choosing who grows a configuration."""

from experiments.forest.batch import Grower
from experiments.forest.native.grower import grow_native
from experiments.forest.single_tree import grow_tree
from experiments.forest.table import Table
from experiments.settings import Settings


def grow(table: Table, settings: Settings, seed: int, threads: int = 1) -> Grower:
    """The model that these settings and this seed define. Its first B trees do not depend on `settings.trees`."""
    if settings.model == "tree":
        return grow_tree(table, settings, seed, threads)
    if settings.engine == "native":
        return grow_native(table, settings, seed, threads)
    # scikit-learn takes a second to import, which a native sweep need not pay.
    from experiments.forest.sklearn_engine import grow_ensemble

    return grow_ensemble(table, settings, seed)
