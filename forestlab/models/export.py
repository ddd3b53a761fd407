"""A run's trees and encoding as a plain scikit-learn pipeline, logged to MLflow."""

import os
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.ensemble import BaggingClassifier, BaggingRegressor, RandomForestClassifier, RandomForestRegressor
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import Pipeline
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.tree._tree import NODE_DTYPE, TREE_LEAF, TREE_UNDEFINED, Tree

from forestlab.forest import Batch
from forestlab.forest.batch import LEAF
from forestlab.forest.jit import Integers
from forestlab.forest.sklearn_engine import shared_options
from forestlab.limits import require_memory
from forestlab.models import card
from forestlab.models.decision import Decision, decision_notice, label_values
from forestlab.models.destination import check_destination, staging
from forestlab.models.encoder import build_encoder, input_type, name_columns, refuse_shifted, thousands_points
from forestlab.models.example import example_row
from forestlab.models.final import model_to_use
from forestlab.models.lean import lean
from forestlab.models.level_orders import LevelOrders
from forestlab.models.regrowing import CheckedPart, Regrown, choose_run, refit_rival, used_columns
from forestlab.models.rivals import rival_steps
from forestlab.profile import Column, DataProfile
from forestlab.records import Run
from forestlab.rivals import Rival
from forestlab.stopping import unwinding_on_signals
from forestlab.store import check_name, log_model, register_model, save_model
from forestlab.sweeps.executors import thread_count
from forestlab.sweeps.final import model_sentence
from forestlab.sweeps.lookup import Id, StoreLike

# What skops does not trust unasked.
TRUSTED_TYPES = (
    "_operator.call",
    "functools.partial",
    "numpy.asarray",
    "numpy.clip",
    "numpy.dtype",
    "numpy.nan_to_num",
    "numpy.take",
    "operator.attrgetter",
    "operator.methodcaller",
    "pandas.DataFrame",
    "pandas.api.types.is_number",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.pipeline.Pipeline",
    "sklearn.pipeline.Pipeline.transform",
    "sklearn.tree._tree.Tree",
    "sklearn.utils.validation.check_array",
    "unicodedata.normalize",
)
COPIES = 4  # the trees, and the three copies that skops makes in a trial load
LABEL_TYPES = {"i": "long", "b": "boolean", "O": "string"}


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
    encoder, places = build_encoder(used_columns(run), run.sweep.profile, misread)
    prepare, model = rival_steps(rival, places, run.sweep.profile)
    return _assembled(run.sweep.profile, encoder, [("prepare", prepare)], model, decision)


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


def _save(folder: Path, run: Run, pipeline: Pipeline, example: pd.DataFrame) -> None:
    profile = run.sweep.profile
    inputs = ({profile.columns[-1].name: False} if profile.spare_cell else {}) | dict.fromkeys(example.columns, True)
    outputs: dict[str | None, str] = {None: "double"}
    if profile.classes:
        outputs = {"prediction": LABEL_TYPES[label_values(profile.classes).dtype.kind]}
        outputs |= {f"p_{label}": "double" for label in profile.classes}
    save_model(folder, lean(pipeline), inputs=inputs, outputs=outputs, example=example, trusted_types=TRUSTED_TYPES)


@dataclass(frozen=True, kw_only=True)
class Export:
    """A logged model. MLflow loads `model_uri`, or `registered_uri`, once it is pointed at `tracking_uri`."""

    run_id: str
    run_name: str
    model: str  # which rows it was fitted on, in words
    model_uri: str
    registered_uri: str | None
    tracking_uri: str  # without credentials
    output: str | None  # the folder or zip file that it was also written to
    checked_part: CheckedPart
    checked_rows: int
    positive: str | None  # the class that is predicted from `threshold` up; None for the most probable class
    threshold: float | None
    notices: tuple[str, ...]
    inputs: dict[str, str] = field(repr=False)  # what each column holds
    pipeline: Pipeline = field(repr=False)

    def to_json(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "pipeline"}


def export(
    id: Id,
    output: str | os.PathLike[str] | None = None,
    *,
    register: str | None = None,
    threshold: float | None = None,
    all_rows: bool = False,
    store: StoreLike = None,
    jobs: int | None = None,
) -> Export:
    """Grow a run's model again, check it against the stored predictions, and log it as a scikit-learn pipeline.

    A sweep stands for its recommended run. `register` adds the model to the registry under that name.
    `output` names a new or empty folder, or a new .zip file, that gets the same files: the model, its requirements,
    a made-up input example and a one-page card.
    The model decides as `predict` does: at `threshold`, else at the one that the sweep's cost ratio calls for.
    `all_rows` exports the run's `refit` on every row.
    """
    threads = thread_count(jobs)
    if register is not None:
        check_name(register)
    path = None if output is None else check_destination(output)
    opened, run = choose_run(id, store)
    run, decision = model_to_use(opened, run, id, all_rows=all_rows, threshold=threshold, jobs=jobs)
    dataset = opened.dataset(run.sweep)
    misread, example = thousands_points(dataset), example_row(dataset, used_columns(run))
    del dataset  # growing reads its own
    if run.kind.is_rival:
        rival, check = refit_rival(opened, run)
        pipeline = rival_pipeline(run, rival, decision, misread)
    else:
        regrown = Regrown(opened, run)
        pipeline, check = build_pipeline(run, regrown.batches(threads), decision, misread), regrown.check

    with unwinding_on_signals(), staging(path) as folder:
        _save(folder, run, pipeline, example)
        (folder / card.FILE).write_text(card.card(run, decision, example), encoding="utf-8")
        logged = log_model(opened, run, folder)
    return Export(
        run_id=run.run_id,
        run_name=run.name,
        model=model_sentence(run),
        model_uri=logged.uri,
        registered_uri=None if register is None else register_model(opened, logged, register),
        tracking_uri=opened.address.uri if opened.address.database else opened.location,
        output=str(path) if path else None,
        checked_part=check.part,
        checked_rows=check.rows,
        positive=decision.positive if decision else None,
        threshold=decision.threshold if decision else None,
        notices=(notice,) if (notice := decision_notice(run, decision, id)) else (),
        inputs={column.origin.name: input_type(column.origin) for column in used_columns(run)},
        pipeline=pipeline,
    )
