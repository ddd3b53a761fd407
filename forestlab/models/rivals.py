"""A stored linear model or boosting, fitted again, checked, and made ready for export."""

from copy import copy
from typing import Any

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from forestlab.forest.jit import Integers
from forestlab.models.decision import label_values
from forestlab.profile import DataProfile
from forestlab.rivals import Rival


def rival_steps(rival: Rival, places: Integers, profile: DataProfile) -> tuple[Pipeline, Any]:
    """What follows an encoder that puts feature j in column `places[j]`: the preparation, and the model."""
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
    return Pipeline([*steps, *prepare.steps]), model
