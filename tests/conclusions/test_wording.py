from dataclasses import replace

import pytest

from forestlab import wording
from tests.conclusions.made import with_sweep


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0, "0"),
        (3.1, "3.10"),
        (0.012345, "0.0123"),
        (-0.5, "−0.500"),
        (3204.4, "3,204"),
        (99.96, "100"),
        (21_396_286, "21.4M"),
        (-1.26e9, "−1,260M"),
        (1.2e12, "1.20e+12"),
        (3e-16, "3.00e-16"),
        (None, "–"),
        (float("nan"), "–"),
    ],
)
def test_numbers(value, text):
    assert wording.number(value) == text


def test_errors_are_percentages_for_classes_only():
    assert wording.error_text(0.0439, "classification", sd=0.004) == "4.4% ± 0.40%"
    assert wording.error_text(0.0004, "classification") == "0.040%"
    assert wording.error_text(0.0439, "regression") == "0.0439"
    assert wording.gap_text(-0.013, "classification") == "−1.3 points"
    assert wording.metric_text("test_recall", 0.9286, "classification") == "92.9%"
    assert wording.metric_text("auc", 0.9928, "classification") == "0.993"
    assert wording.tolerance_text(0.01, "classification") == "1 point"
    assert wording.tolerance_text(0.01, "regression") == "1%"


def test_units(regression_forest):
    assert wording.error_axis(regression_forest.sweep) == "Mean squared error (progression²)"
    assert [wording.seconds_text(s) for s in (0.0042, 12.3)] == ["4.2 ms", "12 s"]
    assert [wording.p_text(p) for p in (1e-9, 0.032)] == ["p < 0.001", "p = 0.032"]


def test_lists():
    assert [wording.listing(names) for names in ("", "a", "ab", "abc")] == ["", "a", "a and b", "a, b and c"]
    assert wording.listing("abcde", 2) == "a, b and 3 more"


def test_labels_tell_runs_of_the_same_name_apart(cancer_runs):
    tree, bagging = cancer_runs[:2]
    (other,) = with_sweep([replace(bagging, run_id="other")], name="again")
    twin = replace(other, run_id="0123456789")
    assert list(wording.run_labels([tree, bagging, other]).values()) == [
        "tree",
        "bagging (breast_cancer)",
        "bagging (again)",
    ]
    assert wording.run_labels([other, twin])[twin.run_id] == "bagging (01234567)"
