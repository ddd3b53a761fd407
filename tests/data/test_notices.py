import json

import numpy as np
import pandas as pd
import pytest

from forestlab.data.loading import load
from forestlab.profile import DataProfile, ReadOptions
from tests.data.tables import faulty_table, notices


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
    table, test = pd.concat([frame, frame[:25]]), pd.concat([frame[:5], frame[:5] * [2, 1, 1, 1]])
    assert not notices(load(table, target="y"), "duplicates")
    dataset = load(table, target="y", test=test, options=ReadOptions(independent=True))
    assert notices(dataset, "duplicates")[0].message.startswith("25 of the 125 rows (20%)")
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
    assert str(notice).endswith("mark it so. (na='-999')")


def test_a_fault_in_many_columns_takes_a_few_lines():
    frame = noise(30, 40).assign(y=[0, 1] * 15)
    frame.iloc[0, :40] = np.inf
    found = notices(load(frame, target="y"), "infinite_values")
    assert (len(found), sum(len(notice.columns) for notice in found)) == (6, 40)


def test_the_remedy_of_a_folded_notice_covers_its_columns():
    frame = noise().assign(y=lambda f: f.x0 > 0, **{f"copy{k}": lambda f, k=k: f.x0 * k for k in range(1, 9)})
    last = notices(load(frame, target="y"), "leak")[-1]
    assert str(last).endswith("(drop=['copy5', 'copy6', 'copy7', 'copy8'])")


FORMAT_1 = {
    "leak": "'twin' alone gives the target away. If it is derived from the target, or unknown when you predict, "
    "leave it out with --drop 'twin'.",
    "possible_identifier": "'plate' holds distinct whole numbers of one length. If it is an identifier, "
    "use --drop 'plate'.",
    "merged_labels": "In 'answer', 'Yes', 'yes' were read as one label. To keep them apart, use --keep 'answer'.",
    "stray_text": "'width' has 1 cell with no number, read as missing: 'broken'. Mark them with --na, "
    "or read the column as labels with --categorical.",
    "mixed_column": "'load' mixes numbers with words or with different units, so it was read as 60 labels. "
    "If it is a measurement, give it one unit and mark the words with --na.",
    "missing_code": "-999 recurs far from the other values in 'depth'. If it means missing, use --na -999.",
    "imbalance": "The classes are imbalanced: 'kept' has 90.0% of the rows and 'sold' has 10.0%. The error rate hides "
    "how the small ones fare; look at recall and AUC, and try --class-weight balanced.",
}


def test_a_profile_of_format_1_reads_as_one_of_today():
    profile = load(faulty_table(), target="outcome", options=ReadOptions(drop=("spare",))).profile
    assert {notice.kind for notice in profile.notices if notice.remedy} == FORMAT_1.keys()
    assert not any("--" in notice.message for notice in profile.notices)
    stored = profile.model_dump(mode="json", exclude={"notices": {"__all__": {"remedy"}}})
    for notice in stored["notices"]:
        notice["message"] = FORMAT_1.get(notice["kind"], notice["message"])
    next(column for column in stored["columns"] if column["name"] == "spare")["reason"] = "--drop"
    assert DataProfile.model_validate_json(json.dumps(stored)) == profile
    assert DataProfile.model_validate_json(profile.model_dump_json()) == profile
