import numpy as np
import pandas as pd
import pytest

from forestlab.data.loading import load
from tests.data.tables import notices


def noise(rows=300, columns=3):
    return pd.DataFrame(np.random.default_rng(0).normal(size=(rows, columns))).add_prefix("x")


def leaks(frame):
    return [name for notice in notices(load(frame, target="y"), "leak") for name in notice.columns]


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        (lambda f: pd.cut(f.x1, [-9, -1, 0, 1, 9], labels=False), ["x1"]),
        (lambda f: np.exp(f.x2), ["x2"]),
        (lambda f: f.x0**2, ["x0"]),
        (lambda f: f.x0 + 2 * f.x2, ["x0", "x2"]),
        (lambda f: f.x0 + np.sin(9 * f.x1) / 2 > 0, []),
        (lambda f: f.x0 + np.sin(9 * f.x1) / 2, []),
    ],
)
def test_leaks(target, expected):
    assert leaks(noise().assign(y=target)) == expected


def test_leaks_through_levels_blanks_and_a_rounded_copy():
    frame = noise(600).assign(y=lambda f: f.x0 > 0.013)
    frame["code"] = [f"k{2 * (row % 20) + label}" for row, label in enumerate(frame.y)]
    frame["refund"] = frame.x1.where(frame.y)
    frame["rounded"] = (frame.x0 * 3).round()
    assert sorted(leaks(frame)) == ["code", "refund", "rounded", "x0"]


def test_a_leak_of_a_rare_class_in_a_long_table():
    assert leaks(noise(60_000).assign(y=lambda f: f.x1 > 3.2)) == ["x1"]


@pytest.mark.parametrize(("rows", "columns"), [(24, 2000), (300, 3)])
def test_noise_and_sorted_classes_raise_no_notice(rows, columns):
    frame = noise(rows, columns).assign(few=np.arange(rows) % 2, y=np.arange(rows) < rows / 2)
    assert load(frame, target="y").profile.notices == ()


def test_duplicates_within_training_and_across_to_the_test_file():
    frame = noise(100).assign(y=[0, 1] * 50)
    dataset = load(pd.concat([frame, frame[:25]]), target="y", test=pd.concat([frame[:5], frame[:5] * [2, 1, 1, 1]]))
    assert notices(dataset, "duplicates")[0].message.startswith("25 of 125 rows (20%)")
    assert notices(dataset, "test_overlap")[0].message.startswith("5 of 10 test rows")


def test_imbalance_and_a_rare_class():
    dataset = load(noise(100).assign(y=["a"] * 90 + ["b"] * 9 + ["c"]), target="y")
    assert "'a' has 90.0%" in notices(dataset, "imbalance")[0].message
    assert "'c'" in notices(dataset, "rare_class")[0].message


def test_a_code_for_missing_is_pointed_out():
    frame = noise().assign(y=[0, 1] * 150)
    frame.loc[::10, "x1"] = -999
    (notice,) = notices(load(frame, target="y"), "missing_code")
    assert notice.columns == ("x1",)
    assert "--na -999" in notice.message


def test_a_fault_in_many_columns_takes_a_few_lines():
    frame = noise(30, 40).assign(y=[0, 1] * 15)
    frame.iloc[0, :40] = np.inf
    found = notices(load(frame, target="y"), "infinite_values")
    assert (len(found), sum(len(notice.columns) for notice in found)) == (6, 40)
