"""MLflow's loader for an exported classifier: each row's prediction, and the probability of every class.

A copy travels in the model's folder, so it may import only what the model's requirements name.
"""

from typing import Any

import mlflow.sklearn
import numpy as np
import pandas as pd


class Classifier:
    def __init__(self, pipeline: Any) -> None:
        self._pipeline = pipeline

    def get_raw_model(self) -> Any:
        return self._pipeline

    def predict(self, data: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        """The labels are read off the probabilities, so that the rows go down the trees once."""
        model, chances = self._pipeline[-1], self._pipeline.predict_proba(data)
        labels, chosen = model.classes_.tolist(), chances.argmax(axis=1)
        if hasattr(model, "threshold"):
            positive = labels.index(model.pos_label)
            chosen = np.where(chances[:, positive] >= model.threshold, positive, 1 - positive)
        answers = pd.DataFrame(chances, index=data.index, columns=[f"p_{label}" for label in labels])
        answers.insert(0, "prediction", model.classes_[chosen])
        return answers


def _load_pyfunc(path: str) -> Classifier:
    return Classifier(mlflow.sklearn.load_model(path))
