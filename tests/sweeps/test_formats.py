"""A stored spec of an older format plans the trees that it grew."""

import shutil
from pathlib import Path

import pytest

import forestlab as fl
from forestlab.store import open_store
from forestlab.sweeps.formats import study_engines, study_options, sweep_options
from forestlab.sweeps.lookup import stored_spec
from forestlab.sweeps.plan import make_grid


@pytest.fixture
def old(tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "store" / "fixtures" / "format-1.zip", tmp_path)
    store = open_store(tmp_path)
    return fl.show(store.sweeps()[-1].sweep_id, store=store)


@pytest.mark.slow
def test_format_1_keeps_scikit_learns_single_tree_until_an_engine_is_named(old):
    assert make_grid(stored_spec(old.sweep), old.store.dataset(old.sweep)) == [run.settings for run in old.runs]
    assert [run.settings.engine for run in fl.rerun(old, seed=1).runs] == ["sklearn", "native", "native"]
    assert {run.settings.engine for run in fl.rerun(old, engine="native").runs} == {"native"}


@pytest.mark.parametrize(
    ("alphas", "version", "engine"), [([0.0, 0.01], 1, "sklearn"), ([0.0, "cv"], 1, "native"), ([0.01], 2, "native")]
)
def test_format_1_pruned_its_ensembles_with_scikit_learn(old, alphas, version, engine):
    assert sweep_options(old.sweep.details.spec | {"ccp_alpha": alphas}, version)["engine"] == engine


def test_a_study_of_format_1_keeps_its_single_trees_too():
    assert study_engines({"engine": "native"}, 1) == {"engine": "native", "tree_engine": "sklearn"}


def test_the_released_assignment_kept_its_trees_and_revealed_itself():
    assert study_options("breast-cancer", {"m": "5"}, 1) == {"m": "5", "choose_trees": False, "reveal": True}
    assert study_options("breast-cancer", {}, 2) == study_options("convergence", {}, 1) == {}


def test_the_released_bootstrap_gave_the_plain_interval():
    assert study_options("bootstrap", {}, 1) == {"plain_interval": True}
    assert study_options("bootstrap", {}, 2) == {}
