"""Flat trees as scikit-learn's own. The only use of its private `Tree.__setstate__`, hence our bound on its version."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.tree._tree import NODE_DTYPE, TREE_LEAF, TREE_UNDEFINED, Tree

from experiments.forest.arrays import Integers
from experiments.forest.batch import LEAF, Batch
from experiments.report import Column


def tree_bytes(batch: Batch) -> int:
    return int(len(batch.nodes) * NODE_DTYPE.itemsize + batch.value.nbytes)


def sklearn_trees(batch: Batch, places: Integers, target: Column) -> Iterator[Any]:
    """Feature j becomes column `places[j]`, and values return to the target's own units."""
    splits = batch.nodes["feature"] != LEAF
    left = batch.nodes["left"].astype(np.intp)
    nodes = np.zeros(len(batch.nodes), NODE_DTYPE)
    nodes["left_child"] = np.where(splits, left, TREE_LEAF)
    nodes["right_child"] = np.where(splits, left + 1, TREE_LEAF)
    nodes["feature"] = np.where(splits, places[batch.nodes["feature"]], TREE_UNDEFINED)
    nodes["threshold"] = np.where(splits, batch.nodes["threshold"], TREE_UNDEFINED)
    nodes["missing_go_to_left"] = splits & (batch.nodes["missing_right"] == 0)
    nodes["impurity"] = batch.impurity * target.scale**2
    nodes["n_node_samples"] = batch.samples
    nodes["weighted_n_node_samples"] = batch.weight
    values = (batch.value * target.scale + target.offset)[:, None, :]

    for first, last in zip(batch.starts[:-1], batch.starts[1:], strict=True):
        tree = Tree(len(places), np.array([values.shape[2]], np.intp), 1)
        state = {"max_depth": 0, "node_count": last - first, "nodes": nodes[first:last], "values": values[first:last]}
        tree.__setstate__(state)
        tree.max_depth = tree.compute_node_depths().max() - 1
        yield tree
