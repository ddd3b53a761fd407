"""Data sets that need no file: scikit-learn's bundled tables, and generated ones with a fixed seed."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Builtin:
    description: str
    target: str
    frame: Callable[[], "pd.DataFrame"]


def _bundled(name: str, target: str) -> "pd.DataFrame":
    import pandas as pd
    from sklearn import datasets

    bunch = getattr(datasets, f"load_{name}")()
    labels = bunch.target
    if "target_names" in bunch:
        # An ordered categorical keeps scikit-learn's codes, where malignant is 0.
        labels = pd.Categorical.from_codes(labels, [str(label) for label in bunch.target_names], ordered=True)
    return pd.DataFrame(bunch.data, columns=[str(column) for column in bunch.feature_names]).assign(**{target: labels})


def _generated(name: str, target: str, **parameters: Any) -> "pd.DataFrame":
    import pandas as pd
    from sklearn import datasets

    X, y = getattr(datasets, f"make_{name}")(random_state=42, **parameters)
    return pd.DataFrame(X, columns=[f"x{index + 1}" for index in range(X.shape[1])]).assign(**{target: y})


def _entry(description: str, target: str, make: Callable[..., "pd.DataFrame"], name: str, **given: Any) -> Builtin:
    return Builtin(description, target, partial(make, name, target, **given))


BUILTIN: Mapping[str, Builtin] = {
    "breast_cancer": _entry("569 tumours, 30 features: malignant or benign", "diagnosis", _bundled, "breast_cancer"),
    "wine": _entry("178 wines, 13 features: three cultivars", "cultivar", _bundled, "wine"),
    "iris": _entry("150 flowers, 4 features: three species", "species", _bundled, "iris"),
    "digits": _entry("1,797 images of 8 × 8 pixels: ten digits", "digit", _bundled, "digits"),
    "diabetes": _entry("442 patients, 10 features: progression after a year", "progression", _bundled, "diabetes"),
    "moons": _entry(
        "500 generated points, 2 features: two interlocking arcs",
        "moon",
        _generated,
        "moons",
        n_samples=500,
        noise=0.3,
    ),
    "friedman": _entry(
        "1,000 generated rows, 10 features of which the first 5 matter: a noisy smooth function",
        "y",
        _generated,
        "friedman1",
        n_samples=1000,
        noise=1.0,
    ),
    "needles": _entry(
        "500 generated rows, 100 features of which the first 3 matter: two classes",
        "class",
        _generated,
        "classification",
        n_samples=500,
        n_features=100,
        n_informative=3,
        n_redundant=0,
        shuffle=False,
    ),
}
