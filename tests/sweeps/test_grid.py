import math

import numpy as np
import pytest

from forestlab import ForestlabError
from forestlab.data.loading import load
from forestlab.parameters import run_name
from forestlab.sweeps import plan as grid
from forestlab.sweeps.inputs import repeat_seed
from forestlab.sweeps.spec import make_spec
from tests.sweeps.samples import classes

DATA = load(classes(p=30), target="y")


def plan(**options):
    return grid.make_grid(make_spec({"models": "tree,bagging,forest"} | options), DATA)


def names(**options):
    return [run_name(settings) for settings in plan(**options)]


@pytest.mark.parametrize("p", [*range(2, 40), 100, 2308, 20_000])
def test_the_default_m_grid(p):
    values = grid.default_m(p, with_p=False)
    assert len(values) == min(8, p - 1)
    assert {1, math.isqrt(p), max(1, p // 3), 2 * p // 3} <= set(values) <= set(range(1, p))
    assert grid.default_m(p, with_p=True)[-1] == p
    assert len(grid.default_m(p, with_p=True)) <= 8


def test_keywords_ranges_and_shares_resolve_once_each():
    found = plan(models="forest", m="1,2,5..8,sqrt,log2,p/3,2p/3,0.5,p")
    assert [settings.m for settings in found] == [1, 2, 4, 5, 6, 7, 8, 10, 15, 20, 30]


def test_bagging_stands_for_m_equal_to_p():
    assert names(m="3,p") == ["tree", "bagging", "forest m=3"]


def test_the_default_grid_prunes_a_tree_and_is_leaner_on_large_tables(monkeypatch):
    assert names()[:3] == ["tree", "tree pruned", "bagging"]
    monkeypatch.setattr(grid, "LARGE_TABLE_CELLS", 10)
    assert names(trees=200) == ["tree", "bagging", "forest m=1", "forest m=5", "forest m=10", "forest m=20"]


def test_engines():
    assert [s.ccp_alpha for s in plan(m=3, ccp_alpha="cv")] == ["cv", 0, 0]
    for engine in ("native", "sklearn"):
        assert {s.engine for s in plan(m=3, ccp_alpha="0,0.01,cv", engine=engine)} == {engine}
    assert [s.engine for s in plan(m=3, tree_engine="sklearn")] == ["sklearn", "native", "native"]


def test_sampling_options_leave_the_single_tree_alone():
    assert [(s.replace, s.max_samples) for s in plan(m=3, replace=False)] == [(True, 1), (False, 0.632), (False, 0.632)]
    assert names(models="tree,bagging", max_samples="0.5,1") == ["tree", "bagging samples=0.5", "bagging"]


def test_axes_multiply_and_names_stay_apart():
    options = {"m": "2,3", "max_depth": "3,none", "min_samples_leaf": "1,5", "criterion": "gini,entropy"}
    assert len(set(names(**options))) == 4 * 8
    assert grid.sweep_size(grid.prepare(make_spec(options), DATA)) == (34, 98, 3 * (8 + 24 * 200))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"m": 31}, "`m=31` is more than the number of features, 30"),
        ({"m": 3, "features": "x0,x1"}, "number of features, 2"),
        ({"m": "p..sqrt"}, "runs backwards"),
        ({"criterion": "squared_error"}, "Use gini or entropy"),
        ({"features": "x0,y"}, "it is the target"),
        ({"features": "x00"}, "Did you mean"),
        ({"max_depth": "1..1000", "min_samples_leaf": "1..1000"}, "the limit is 2,000"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ForestlabError, match=message):
        plan(**options)


def test_a_feature_may_have_a_comma_in_its_name():
    profile = load(classes().rename(columns={"x1": "strength (MPa, wet)"}), target="y").profile
    spec = make_spec({"features": "strength (MPa, wet),X0"})
    assert grid.feature_names(spec, profile) == ("x0", "strength (MPa, wet)")


def test_neighbouring_seeds_share_no_repeat():
    assert repeat_seed(42, 0) == 42
    assert repeat_seed(42, 2) == np.random.SeedSequence([42, 2]).generate_state(1)[0]
    assert len({repeat_seed(seed, repeat) for seed in range(40, 45) for repeat in range(5)}) == 25
