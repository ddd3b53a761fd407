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
        (21_396_286, "21,396,286"),
        (-1.26e9, "−1,260,000,000"),
        (1.2e12, "1.20e+12"),
        (3e-16, "3.00e-16"),
        (None, "–"),
        (float("nan"), "–"),
    ],
)
def test_numbers(value, text):
    assert wording.number(value) == text


def test_errors_are_percentages_for_classes_only():
    assert wording.error_text(0.0439, "classification", sd=0.004) == "4.4% ± 0.4%"
    assert wording.error_text(0.0004, "classification") == "0.040%"
    assert wording.error_text(0.04, "regression") == "0.200"
    assert wording.gap_text(-0.013, "classification") == "−1.3 points"
    assert wording.metric_text("test_recall", 0.9286, "classification") == "92.9%"
    assert wording.metric_text("auc", 0.9928, "classification") == "0.993"
    assert wording.tolerance_text(0.01, "classification") == "1 point"
    assert wording.tolerance_text(0.01, "regression") == "0.5%"


def test_a_spread_takes_the_unit_and_precision_of_its_value():
    assert wording.error_text(849e6, "regression", sd=7_936_917) == "29,138 ± 136"
    assert wording.error_text(4e-14, "regression", sd=4e-15) == "2.00e-07 ± 0.10e-07"
    assert wording.estimate_texts("error", [0.012, 0.0031, 0.05], "classification") == ["1.2%", "0.3%", "5.0%"]


def test_rounding_noise_is_zero():
    assert wording.gap_text(1.9e-18, "classification") == "0 points"
    assert wording.number(-1e-9, like=2) == "0.00"


def test_a_gap_is_between_two_rmses():
    assert wording.shown_gap(25 - 9, 25, 9, "regression") == 5 - 3
    assert wording.shown_gap(0, 0, 0, "regression") == 0


def test_a_lead_may_hold_full_stops():
    said = wording.Said("No. of rooms matters most.", "", "By MDI.")
    assert wording.lead_and_rest(said) == ("No. of rooms matters most.", "By MDI.")


def test_units(regression_forest):
    assert wording.error_axis(regression_forest.sweep) == "RMSE (progression)"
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
