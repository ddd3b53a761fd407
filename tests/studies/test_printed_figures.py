"""On the sklearn engine the studies log the figures of the textbook chapter that they follow, to its last digit."""

import pytest

PRINTED = [
    ("tree-variance", "disagreement", ".1%", "12.7%"),
    ("bootstrap", "distinct_share", ".4f", "0.6319"),
    ("bootstrap", "in_bag_limit", ".4f", "0.6321"),
    ("bootstrap", "out_of_bag_limit", ".3f", "0.368"),
    ("bootstrap", "estimate", ",.1f", "16,313.4"),
    ("bootstrap", "formula_se", ",.1f", "1,857.1"),
    ("bootstrap", "se", ",.1f", "1,861.6"),
    ("bootstrap", "low", ",.0f", "12,952"),
    ("bootstrap", "high", ",.0f", "20,134"),
    ("convergence", "oob_error_50", ".4f", "0.1762"),
    ("convergence", "test_error_50", ".4f", "0.0833"),
    ("convergence", "oob_error_200", ".4f", "0.1738"),
    ("convergence", "test_error_200", ".4f", "0.0778"),
    ("convergence", "oob_gain_50_to_200", ".4f", "0.0024"),
    ("decorrelation", "bagging_similarity", ".3f", "0.503"),
    ("decorrelation", "forest_similarity", ".3f", "0.368"),
    ("decorrelation", "bagging_test_error", ".3f", "0.100"),
    ("decorrelation", "forest_test_error", ".3f", "0.087"),
]
# By feature: one tree's MDI, and its mean and SD over 200 bagged trees.
MDI = {
    "x1": ("0.2543", "0.2705", "0.0433"),
    "x2": ("0.2291", "0.2222", "0.0586"),
    "x3": ("0.0594", "0.0853", "0.0605"),
    "x4": ("0.0550", "0.0472", "0.0265"),
    "x5": ("0.0636", "0.0397", "0.0203"),
    "x6": ("0.1953", "0.1369", "0.0380"),
    "x7": ("0.0119", "0.0329", "0.0188"),
    "x8": ("0.0165", "0.0424", "0.0210"),
    "x9": ("0.0708", "0.0822", "0.0371"),
    "x10": ("0.0441", "0.0409", "0.0264"),
}
PRINTED += [
    ("importance", f"mdi_{model}_{feature}", ".4f", printed)
    for feature, row in MDI.items()
    for model, printed in zip(("tree", "bagging", "bagging_sd"), row, strict=True)
]
SHAPES = {"train_rows": (455, 30), "test_rows": (114, 30)}

# The chapter only draws these. They are what scikit-learn gives for its recipes.
SIMILARITY_AND_TEST_ERROR = {
    1: ("0.193", "0.100"),
    2: ("0.282", "0.087"),
    3: ("0.320", "0.100"),
    4: ("0.368", "0.087"),
    5: ("0.387", "0.093"),
    7: ("0.414", "0.093"),
    10: ("0.452", "0.087"),
    14: ("0.484", "0.093"),
}
TRAINING_AND_TEST_ERROR = {
    ("tree", 1): ("0.000", "0.144"),
    ("tree depth=5", 1): ("0.081", "0.133"),
    ("bagging", 10): ("0.005", "0.100"),
    ("bagging", 100): ("0.000", "0.111"),
    ("bagging", 200): ("0.000", "0.100"),
    ("forest", 100): ("0.000", "0.122"),
}
pytestmark = pytest.mark.slow


def test_there_are_fifty():
    assert len(set(PRINTED)) + len(SHAPES) == 50


@pytest.mark.parametrize(("study", "metric", "spec", "printed"), PRINTED)
def test_printed_figure(on_sklearn, study, metric, spec, printed):
    assert format(on_sklearn(study).metrics[metric], spec) == printed


@pytest.mark.parametrize(("rows", "shape"), SHAPES.items())
def test_printed_shape(on_sklearn, rows, shape):
    metrics = on_sklearn("breast-cancer", m="5", trees=30).metrics
    assert (metrics[rows], metrics["features"]) == shape


def test_drawn_figures_against_m(on_sklearn):
    first = {run.settings.m: run.table("repeats").iloc[0] for run in on_sklearn("decorrelation").main.runs}
    for m, expected in SIMILARITY_AND_TEST_ERROR.items():
        assert (f"{first[m].similarity:.3f}", f"{first[m].test_error:.3f}") == expected


def test_drawn_boundaries(on_sklearn):
    errors = on_sklearn("boundaries").table("errors").set_index(["model", "trees"])
    found = {key: tuple(f"{error:.3f}" for error in errors.loc[key]) for key in TRAINING_AND_TEST_ERROR}
    assert found == TRAINING_AND_TEST_ERROR
