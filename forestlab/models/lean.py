"""An exported ensemble without the numbers that only describe its trees, which are most of a stored file."""

from copy import copy
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.tree._tree import TREE_LEAF

# Of a double: its sign, its whole range and the digits of a single.
SINGLE_PRECISION = np.uint64(2**64 - 2**29)


def lean(pipeline: Pipeline) -> Pipeline:
    """A copy that predicts the same. A single tree, which people read, and a rival stay whole."""
    model = copy(pipeline[-1])
    ensemble = model
    if hasattr(model, "threshold"):
        ensemble = model.estimator_ = copy(model.estimator_)
    if hasattr(ensemble, "estimators_"):
        ensemble.estimators_ = [
            _ending_in(member, _lean_tree(member[-1], weighed=False))
            if isinstance(member, Pipeline)
            else _lean_tree(member, weighed=True)
            for member in ensemble.estimators_
        ]
    return _ending_in(pipeline, model)


def _ending_in(pipeline: Pipeline, last: Any) -> Pipeline:
    return Pipeline([*pipeline.steps[:-1], (pipeline.steps[-1][0], last)])


def _lean_tree(whole: Any, *, weighed: bool) -> Any:
    """`weighed` keeps what `feature_importances_`, SHAP and partial dependence read. They take only plain forests."""
    make, shape, state = whole.tree_.__reduce__()
    nodes = state["nodes"].copy()
    nodes["n_node_samples"] = 0
    if weighed:
        nodes["impurity"] = (nodes["impurity"].view(np.uint64) & SINGLE_PRECISION).view(np.float64)
    else:
        nodes["impurity"] = nodes["weighted_n_node_samples"] = 0
    values = np.where((nodes["left_child"] == TREE_LEAF)[:, None, None], state["values"], 0.0)
    tree = copy(whole)
    tree.tree_ = make(*shape)
    tree.tree_.__setstate__(state | {"nodes": nodes, "values": values})
    return tree
