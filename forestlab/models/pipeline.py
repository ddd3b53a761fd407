"""A run's model and encoding as a plain scikit-learn pipeline."""

from collections.abc import Collection, Iterable, Iterator
from copy import copy
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import BaggingClassifier, BaggingRegressor, RandomForestClassifier, RandomForestRegressor
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.tree._tree import NODE_DTYPE, TREE_LEAF, TREE_UNDEFINED, Tree

from forestlab.forest import Batch
from forestlab.forest.batch import LEAF
from forestlab.forest.jit import Integers
from forestlab.forest.sklearn_engine import shared_options
from forestlab.memory import require_memory
from forestlab.models.decision import Decision, label_values
from forestlab.models.encoder import build_encoder, name_columns, refuse_shifted
from forestlab.models.level_orders import LevelOrders
from forestlab.models.regrowing import used_columns
from forestlab.profile import Column, DataProfile
from forestlab.records import Run
from forestlab.rivals import Rival

COPIES = 4  # the trees, and the three copies that skops makes in a trial load


def sklearn_trees(batch: Batch, places: Integers, target: Column, width: int | None = None) -> Iterator[Any]:
    """Feature j becomes column `places[j]` of `width`, and values return to the target's own units."""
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
        tree = Tree(width or len(places), np.array([values.shape[2]], np.intp), 1)
        state = {"max_depth": 0, "node_count": last - first, "nodes": nodes[first:last], "values": values[first:last]}
        tree.__setstate__(state)
        tree.max_depth = tree.compute_node_depths().max() - 1
        yield tree


def build_pipeline(
    run: Run, batches: Iterable[Batch], decision: Decision | None = None, misread: Collection[str] = ()
) -> Pipeline:
    """Every ensemble predicts by the mean over its trees, so it becomes a random forest.

    If the trees order levels for themselves, each needs a step before it, which only bagging allows.
    """
    profile, settings = run.sweep.profile, run.settings
    encoder, places = build_encoder(used_columns(run), profile, misread)
    labels = label_values(profile.classes)
    tree_class = DecisionTreeClassifier if profile.classes else DecisionTreeRegressor
    forest_class = RandomForestClassifier if profile.classes else RandomForestRegressor
    options = shared_options(tree_class, settings)

    def fitted(model: Any, classes: Any, width: int = len(places), **attributes: Any) -> Any:
        vars(model).update(attributes, n_features_in_=width, n_outputs_=1)
        if profile.classes:
            model.classes_, model.n_classes_ = classes, len(classes)
        return model

    single = settings.kind.is_one_tree
    # Inside a forest, scikit-learn's trees know their classes by position.
    own_classes = labels if single else np.arange(len(labels), dtype=float)
    trees: list[Any] = []
    for batch in batches:
        if not trees:
            tree_bytes = (len(batch.nodes) * NODE_DTYPE.itemsize + batch.value.nbytes) / batch.trees
            orders = LevelOrders(batch.level_starts, places)
            require_memory(COPIES * (tree_bytes + batch.places[0].nbytes) * settings.trees, f"Exporting {run.name}")
        converted = sklearn_trees(batch, orders.columns, profile.target_column, orders.width)
        for tree, order in zip(converted, batch.places, strict=True):
            own = fitted(tree_class(**options), own_classes, orders.width, tree_=tree, max_features_=settings.m)
            trees.append(Pipeline([("order", orders.step(order)), ("tree", own)]) if len(order) else own)
    model = trees[0]
    if not single and orders.shared_steps:
        bagging_class = BaggingClassifier if profile.classes else BaggingRegressor
        bagging = bagging_class(tree_class(**options), len(trees), max_samples=settings.max_samples)
        model = fitted(bagging, labels, estimators_=trees, estimators_features_=[np.arange(len(places))] * len(trees))
    elif not single:
        forest = forest_class(len(trees), **shared_options(forest_class, settings))
        model = fitted(forest, labels, estimators_=trees, estimator_=tree_class())
    return _assembled(profile, encoder, orders.shared_steps, model, decision)


def rival_pipeline(run: Run, rival: Rival, decision: Decision | None, misread: Collection[str]) -> Pipeline:
    profile = run.sweep.profile
    encoder, places = build_encoder(used_columns(run), profile, misread)
    prepare, model = rival.pipeline["prepare"], copy(rival.pipeline["model"])
    steps = [
        ("order", FunctionTransformer(np.take, kw_args={"indices": places, "axis": 1})),
        ("round", FunctionTransformer(np.asarray, kw_args={"dtype": "float32"})),  # as the training rows were
    ]
    target = profile.target_column
    if profile.classes:
        model.classes_ = label_values(profile.classes)
    elif (target.scale, target.offset) != (1, 0):
        units = StandardScaler().set_output(transform="default").fit([[0.0]])
        units.mean_, units.scale_ = np.array([target.offset]), np.array([target.scale])
        encoded, model = model, TransformedTargetRegressor(model, transformer=units)
        model.regressor_, model.transformer_, model._training_dim = encoded, units, 1
    return _assembled(profile, encoder, [("prepare", Pipeline([*steps, *prepare.steps]))], model, decision)


def _assembled(
    profile: DataProfile, encoder: Any, between: list[Any], model: Any, decision: Decision | None
) -> Pipeline:
    if decision:
        positive = model.classes_.tolist()[profile.classes.index(decision.positive)]
        deciding = FixedThresholdClassifier(clone(model), threshold=decision.threshold, pos_label=positive)
        deciding.estimator_, model = model, deciding
    naming = [] if profile.has_header else [("name", name_columns(profile))]
    encode = refuse_shifted(encoder, profile.columns[-1].name) if profile.spare_cell else encoder
    return Pipeline([*naming, ("encode", encode), *between, ("model", model)])
