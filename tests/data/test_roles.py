import numpy as np
import pytest

from forestlab.errors import ForestlabError
from tests.data.tables import column, notices, values

RANDOM = np.random.default_rng(0)
SCATTERED = RANDOM.choice(np.arange(1000, 900_000), 60, replace=False).tolist()


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        ("instant", range(1, 61), "row counter"),
        ("n", range(5001, 5061), "row counter"),
        ("CustomerID", SCATTERED, "named like one"),
        ("account no.", SCATTERED, "named like one"),
        ("patient_id", SCATTERED[:30] * 2, "names the groups"),
        ("order_id", SCATTERED[:58] + SCATTERED[:2], "named like one"),
        ("place", [f"{n:07}" for n in SCATTERED], "leading zeros"),
        ("who", [f"Person {n}" for n in SCATTERED], "its own text"),
        ("cabin", [f"C{n}" for n in SCATTERED[:45] + SCATTERED[:15]], "45 different texts"),
        ("story", [f"It was a long day and then {n} things happened" for n in SCATTERED], "free text"),
        ("Comments", [f"Not enough blood, {n}" for n in range(8)] + [""] * 52, "free text"),
        ("v", ["7"] * 60, "constant"),
        ("v", ["x"] * 59 + ["X"], "constant"),
        ("v", [""] * 60, "empty"),
    ],
)
def test_left_out_with_a_reason(read_cells, name, cells, reason):
    assert reason in column(read_cells(cells, name), name).reason
    if reason != "empty":
        assert column(read_cells(cells, name, keep=(name,)), name).role != "ignored"


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("population", SCATTERED),
        ("v", sorted(SCATTERED)),
        ("paid", SCATTERED),
        ("body mass index", SCATTERED),
        ("v", range(1950, 2010)),
        ("age", range(18, 78)),
        ("v", range(1_700_000_000, 1_700_000_060)),
        ("v", RANDOM.permutation(60) + 1),
        ("store_id", [1, 2, 3] * 20),
        ("zip", ["02134", "90210", "10001"] * 20),
        ("ticked", ["1", "", ""] * 20),
    ],
)
def test_measurements_are_kept(read_cells, name, cells):
    assert column(read_cells(cells, name), name).role == "numeric"


def test_drop_and_categorical_take_names_loosely(read_cells):
    assert column(read_cells([10, 9, 2.5] * 2, "My Code", categorical=("my_code",)), "My Code").levels == (
        "2.5",
        "9",
        "10",
    )
    assert column(read_cells([1, 5], "Size", drop=("size",)), "Size").reason == "dropped by hand"
    with pytest.raises(ForestlabError, match=r"`drop`: There is no column 'Siez'. Did you mean 'Size'"):
        read_cells([1, 5], "Size", drop=("Siez",))
    with pytest.raises(ForestlabError, match="`drop` names 'y'"):
        read_cells([1, 5], drop=("y",))


@pytest.mark.parametrize(
    ("cells", "classes", "counts"),
    [
        (["Yes", "yes", " YES", "No", "no", "No"] * 5, ("No", "YES"), (15, 15)),
        (["setosa"] * 20 + ["SeTosa", "other"], ("other", "setosa"), (1, 21)),
        (["y", "Y", "n", "N"] * 5, ("N", "Y"), (10, 10)),
        (["1", "1.0", "0", "0,0", "NA"], ("0", "1"), (2, 2)),
        (["1.0", "1", "0.0"], ("0", "1"), (1, 2)),
        (["hid", "hId", "hod"] * 9, ("hId", "hid", "hod"), (9, 9, 9)),
        (["AA", "Aa", "aa"] * 9, ("AA", "Aa", "aa"), (9, 9, 9)),
        (["None", "Some", "None"], ("None", "Some"), (2, 1)),
        (["0", "1"] * 200 + ["None"] * 5, ("0", "1", "None"), (200, 200, 5)),
        (["+", "-", "-"], ("+", "-"), (1, 2)),
        (["10", "9", "-1"] * 2, ("-1", "9", "10"), (2, 2, 2)),
    ],
)
def test_labels(read_cells, cells, classes, counts):
    profile = read_cells(cells, target="V").profile
    assert (profile.target, profile.classes, profile.class_counts) == ("v", classes, counts)


def test_classes_never_merge_silently_and_can_be_kept_apart(read_cells):
    cells = ["Polish", "polish", "other"] * 9
    assert str(notices(read_cells(cells, target="v"), "merged_labels")[0]).endswith("(keep='v')")
    assert read_cells(cells, target="v", keep=("v",)).profile.classes == ("other", "Polish", "polish")


@pytest.mark.parametrize(
    ("cells", "task"),
    [
        ([1, 2, 3, 5, 6, 7] * 5, "classification"),
        (list(range(26)) * 6, "classification"),
        ([0.5, 1.5] * 5, "classification"),
        (RANDOM.geometric(0.1, 400), "regression"),
        ([3, 8, 1, 12, 7], "regression"),
        ([0.5, 1.5, 2.5] * 9, "regression"),
        ([f"${n:,}.50" for n in SCATTERED], "regression"),
    ],
)
def test_the_task_is_inferred_and_stated(read_cells, cells, task):
    profile = read_cells(cells, target="v").profile
    assert profile.task == task
    assert profile.task_reason.startswith("the target")


def test_the_task_can_be_named(read_cells):
    assert read_cells([3, 5, 7] * 5, target="v", task="regression").y[:3].tolist() == [3, 5, 7]
    assert read_cells([0.5, 1.5, 2.5], target="v", task="classification").profile.classes == ("0.5", "1.5", "2.5")
    with pytest.raises(ForestlabError, match="should hold numbers, but it holds 'a', 'b'"):
        read_cells([1, 2, 4], task="regression")


def test_rows_with_no_target_are_dropped_and_counted(read):
    dataset = read("kind,y\na,1.5\nonly here,\nb,?\nb,2.5\na,4\n", "y")
    assert (dataset.profile.rows, dataset.profile.dropped_rows, dataset.rows.tolist()) == (3, 2, [0, 3, 4])
    assert values(dataset, "kind") == ["a", "b", "a"]
    assert column(dataset, "kind").levels == ("a", "b")


def test_a_name_that_was_split_at_its_commas(read_cells):
    dataset = read_cells([1, 5, 2], "size (MPa, net)", categorical=("size (MPa", "net)", "plain"))
    assert [column.role for column in dataset.profile.features] == ["categorical"] * 2
