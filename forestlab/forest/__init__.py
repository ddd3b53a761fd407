"""Growing trees: two engines, one flat record. Arrays in, arrays out."""

from forestlab.forest.batch import Batch, Grower
from forestlab.forest.native.grower import grow_native
from forestlab.forest.single_tree import grow_tree
from forestlab.forest.training import TrainingSet
from forestlab.forest.voting import predict
from forestlab.parameters import Settings

__all__ = ["Batch", "Grower", "TrainingSet", "grow", "predict"]


def grow(training: TrainingSet, settings: Settings, seed: int, threads: int = 1) -> Grower:
    """The model that these settings and this seed define. Its first B trees do not depend on `settings.trees`."""
    if settings.kind.is_one_tree:
        return grow_tree(training, settings, seed, threads)
    if settings.engine == "native":
        return grow_native(training, settings, seed, threads, training.bags)
    # scikit-learn takes a second to import, which a native sweep need not pay.
    from forestlab.forest.sklearn_engine import grow_ensemble

    return grow_ensemble(training, settings, seed)
