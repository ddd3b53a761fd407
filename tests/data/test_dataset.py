import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets
from sklearn.model_selection import train_test_split

from forestlab.data.dataset import decode
from forestlab.data.loading import load, read_features, reload
from forestlab.data.splitting import split
from forestlab.errors import ForestlabError
from forestlab.io.sources import BUILTIN
from forestlab.profile import ReadOptions
from forestlab.store.snapshots import read_snapshot, write_snapshot
from tests.data.tables import assert_same, column, customers, values


def labelled(y):
    return load(pd.DataFrame({"x": np.linspace(0, 1, len(y)), "y": y}), target="y")


@pytest.mark.parametrize("name", ["breast_cancer", "wine", "iris", "digits", "diabetes"])
def test_bundled_data_sets_are_scikit_learns(name):
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    dataset = load(name)
    np.testing.assert_array_equal(dataset.X, X.astype(np.float32))
    np.testing.assert_array_equal(dataset.y, y)


def test_built_in_names_targets_and_tasks():
    reports = {name: load(name).profile for name in BUILTIN}
    assert all((profile.name, profile.target) == (name, BUILTIN[name].target) for name, profile in reports.items())
    assert {name for name, profile in reports.items() if profile.task == "regression"} == {"diabetes", "friedman"}
    assert reports["breast_cancer"].classes == ("malignant", "benign")


@pytest.mark.parametrize("counts", [(30, 70), (10, 10, 10), (2, 3, 50, 7), (7,) * 5])
@pytest.mark.parametrize("test_size", [0.2, 0.33, 0.5])
@pytest.mark.parametrize("stratify", [True, False])
def test_the_split_is_scikit_learns(counts, test_size, stratify):
    y = np.random.default_rng(0).permutation(np.repeat(np.arange(len(counts)), counts))
    dataset = labelled(y)
    for seed in range(5):
        theirs = train_test_split(
            np.arange(len(y)), test_size=test_size, random_state=seed, stratify=y if stratify else None
        )
        ours = split(dataset, test_size=test_size, seed=seed, stratify=stratify)
        assert [part.tolist() for part in ours] == [part.tolist() for part in theirs]


@pytest.mark.parametrize("y", [["a"] * 10 + ["b"] * 10 + ["c"], list("aabbccdd"), list("abc")])
def test_rare_classes_still_split(y):
    train, test = split(labelled(y), test_size=0.2, seed=0)
    assert sorted([*train, *test]) == list(range(len(y)))
    assert len(test) == np.ceil(0.2 * len(y))


def test_a_class_of_one_row_stays_in_training():
    dataset = labelled(["c"] + ["a", "b"] * 10)
    assert all(0 in split(dataset, test_size=0.4, seed=seed).train for seed in range(20))


def test_test_files_and_no_test_rows(clean):
    assert [len(part) for part in split(clean, test_size=0, seed=0)] == [60, 0]
    both = load(customers(), target="churn", test=customers()[:5])
    assert split(both, test_size=0.5, seed=0).test.tolist() == [60, 61, 62, 63, 64]
    with pytest.raises(ForestlabError, match="leaves 0 of 60 rows"):
        split(clean, test_size=0.999, seed=0)


@pytest.mark.parametrize("field", ["X", "y", "rows", "held_out"])
def test_the_fingerprint_sees_one_changed_cell(clean, field):
    changed = getattr(clean, field).copy()
    changed.flat[-1] = not changed.flat[-1]
    assert replace(clean, **{field: changed}).fingerprint != clean.fingerprint


def test_a_snapshot_comes_back_the_same(tmp_path):
    dataset = load(customers().assign(age=lambda f: f.age.where(f.age > 30)), target="churn", test=customers(9))
    path = tmp_path / "a?b%20.parquet"
    write_snapshot(dataset, path)
    assert_same(read_snapshot(path, dataset.profile), dataset)
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(ForestlabError, match="missing or damaged"):
        read_snapshot(path, dataset.profile)


def test_decode_gives_back_the_table(clean):
    assert decode(clean).astype(object).to_dict("list") == customers().astype(object).to_dict("list")
    assert_same(load(decode(clean), target="churn"), clean)


@pytest.mark.parametrize(
    ("target", "options"),
    [
        ("churn", {}),
        ("churn", {"drop": ("AGE", "id"), "categorical": ("spent",)}),
        ("spent", {}),
        ("age", {"task": "regression", "na": ("Köln",)}),
    ],
)
def test_reload_is_like_reading_the_file_again(read, target, options):
    frame = customers().assign(id=range(60), spent=lambda f: f.spent.where(f.age > 25))
    text, test = frame.to_csv(index=False, sep=";", decimal=","), frame[5:25].to_csv(index=False)
    again = reload(read(text, test=test), target=target, options=ReadOptions(**options))
    fresh = read(text, target, test, **options)
    assert_same(again, fresh)
    assert column(again, "id").identifier


def test_reload_keeps_positions_and_spellings_for_later_files(read, write):
    dataset = read("a;b;y\n1,5;1;\n2,5;5;0\n4;2;1\n7;5;2\n", "y", task="classification")
    again = reload(dataset, options=ReadOptions(task="regression"), test=write("a;b;y\n1,234;1;5\n"))
    assert (again.rows.tolist(), again.y.tolist()) == ([1, 2, 3, 0], [0, 1, 2, 5])
    assert values(again, "a")[-1] == 1.234
    assert read_features(write("a;b\n1.234;1\n"), again.profile)[0].tolist() == [[1234, 1]]


@pytest.mark.parametrize("options", [{"keep": ("id",)}, {"decimal": ","}])
def test_reload_refuses_what_needs_the_file(options):
    with pytest.raises(ForestlabError, match="original file"):
        reload(load(customers().assign(id=range(60)), target="churn"), options=ReadOptions(**options))


@pytest.mark.slow
def test_reading_a_file_imports_nothing_slow(write, text):
    script = (
        "import sys; from forestlab.data.loading import load; load(sys.argv[1], target='churn');"
        "print(sorted({'sklearn', 'scipy', 'numba', 'mlflow'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, write(text)], text=True).strip() == "[]"


def test_a_notebook_shows_the_report_as_a_table_with_names_as_text():
    frame = pd.DataFrame({"<b>size</b>": np.arange(40.0) % 7, "same": 1, "<i>y</i>": ["a", "b"] * 20})
    shown = load(frame, target="<i>y</i>").profile._repr_html_()
    assert "40 rows" in shown and "<td>ignored</td>" in shown
    assert "&lt;b&gt;size" in shown and "<b>" not in shown and "<i>" not in shown
