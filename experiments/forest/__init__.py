"""Growing trees: two engines, one flat record. Arrays in, arrays out."""

from experiments.forest.batch import Batch, Grower
from experiments.forest.engines import grow
from experiments.forest.routing import predict
from experiments.forest.table import Table

__all__ = ["Batch", "Grower", "Table", "grow", "predict"]
