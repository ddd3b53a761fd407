"""The other side of reasons.py, for a Python without forestlab. Forests in, seconds and values out, as JSON."""

import json
import sys
from collections.abc import Callable
from importlib.metadata import version
from importlib.util import find_spec
from time import process_time

import numpy as np

Trees = list[dict[str, np.ndarray]]
Explain = Callable[[np.ndarray], np.ndarray]


def by_shap(trees: Trees) -> Explain:
    import shap

    own = [tree | {"children_default": tree["children_missing"], "values": tree["values"][:, None]} for tree in trees]
    explainer = shap.TreeExplainer({"trees": own})
    return lambda X: explainer.shap_values(X, check_additivity=False)


def by_shapiq(trees: Trees) -> Explain:
    from shapiq.tree import TreeExplainer, TreeModel

    explainer = TreeExplainer([TreeModel(**tree) for tree in trees], max_order=1, index="SV")

    def explain(X: np.ndarray) -> np.ndarray:
        found = explainer.explain_X(X).values
        return np.column_stack([found.get((f,), np.zeros(len(X))) for f in range(X.shape[1])])

    return explain


def main() -> None:
    forests, answer = json.load(sys.stdin), {}
    for name, peer in {"shap": by_shap, "shapiq": by_shapiq}.items():
        if not find_spec(name):
            continue
        seconds, values = 0.0, np.zeros(np.shape(forests[0]["rows"]))
        for forest in forests:
            explain = peer([{key: np.array(own) for key, own in tree.items()} for tree in forest["trees"]])
            X = np.array(forest["rows"])
            explain(X[:2])
            started = process_time()
            values += explain(X)
            seconds += process_time() - started
        answer[f"{name} {version(name)}"] = seconds, values.tolist()
    json.dump(answer, sys.stdout)


if __name__ == "__main__":
    main()
