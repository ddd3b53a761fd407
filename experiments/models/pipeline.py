"""A run's trees and encoding as a plain scikit-learn pipeline."""

from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import Pipeline
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from experiments.data.limits import require_memory
from experiments.forest import Batch
from experiments.models.decision import Decision
from experiments.models.encoder import build_encoder, name_columns
from experiments.models.labels import label_values
from experiments.models.regrown import used_columns
from experiments.models.sklearn_trees import sklearn_trees, tree_bytes
from experiments.records import Run

# What skops does not trust unasked.
TRUSTED_TYPES = (
    "_operator.call",
    "functools.partial",
    "numpy.asarray",
    "numpy.dtype",
    "numpy.nan_to_num",
    "operator.attrgetter",
    "operator.methodcaller",
    "pandas.DataFrame",
    "pandas.api.types.is_number",
    "sklearn.pipeline.Pipeline",
    "sklearn.pipeline.Pipeline.transform",
    "sklearn.tree._tree.Tree",
    "unicodedata.normalize",
)
COPIES = 4  # the trees, the file that skops builds in memory, and MLflow's trial load of it


def build_pipeline(
    run: Run, batches: Iterable[Batch], decision: Decision | None = None, misread: Collection[str] = ()
) -> Pipeline:
    """Every ensemble becomes a random forest, since they all predict by the mean over their trees."""
    report, settings = run.sweep.details.report, run.settings
    encoder, places = build_encoder(used_columns(run), report, misread)
    options: dict[str, Any] = {
        "criterion": settings.criterion,
        "max_features": settings.m,
        "max_depth": settings.max_depth,
        "min_samples_leaf": settings.min_samples_leaf,
    }
    labels = label_values(report.classes)
    tree_class = DecisionTreeClassifier if report.classes else DecisionTreeRegressor
    forest_class = RandomForestClassifier if report.classes else RandomForestRegressor

    def fitted(model: Any, classes: Any, **attributes: Any) -> Any:
        vars(model).update(attributes, n_features_in_=len(places), n_outputs_=1)
        if report.classes:
            model.classes_, model.n_classes_ = classes, len(classes)
        return model

    single = settings.model == "tree"
    # Inside a forest, scikit-learn's trees know their classes by position.
    own_classes = labels if single else np.arange(len(labels), dtype=float)
    trees: list[Any] = []
    for batch in batches:
        if not trees:
            require_memory(COPIES * tree_bytes(batch) * settings.trees / batch.trees, f"Exporting {run.name}")
        for tree in sklearn_trees(batch, places, report.target_column):
            trees.append(fitted(tree_class(**options), own_classes, tree_=tree, max_features_=settings.m))
    model = trees[0]
    if not single:
        model = fitted(forest_class(len(trees), **options), labels, estimators_=trees, estimator_=tree_class())
    if decision:
        positive = labels.tolist()[report.classes.index(decision.positive)]
        deciding = FixedThresholdClassifier(clone(model), threshold=decision.threshold, pos_label=positive)
        deciding.estimator_, model = model, deciding
    naming = [] if report.has_header else [("name", name_columns(report))]
    return Pipeline([*naming, ("encode", encoder), ("model", model)])
