import numpy as np
import pytest

from experiments import ForestlabError, SweepSpec
from experiments.sweeps.spec import make_spec


@pytest.mark.parametrize(
    ("option", "given", "expected"),
    [
        ("models", "Tree, forest", ("tree", "forest")),
        ("trees", "50,200,100", 200),
        ("m", np.array([1, 2, 2]), ("1", "2")),
        ("m", range(1, 3), ("1", "2")),
        ("max_depth", "2..4,none", (2, 3, 4, None)),
        ("max_depth", None, (None,)),
        ("min_samples_leaf", "5..25:10", (5, 15, 25)),
        ("criterion", "gini,log_loss", ("gini", "entropy")),
        ("ccp_alpha", "0,1e-3,cv", (0.0, 0.001, "cv")),
        ("max_samples", "10%,0.5", (0.1, 0.5)),
        ("test_size", "30%", 0.3),
        ("tolerance", "0.5%", 0.005),
        ("positive", 1, "1"),
        ("na", -200, ("-200",)),
        ("drop", 'id,"a,b"', ("id", "a,b")),
        ("drop", ["a,b"], ("a,b",)),
    ],
)
def test_spellings(option, given, expected):
    assert getattr(make_spec({option: given}), option) == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tres": 5}, "no option 'tres'. Did you mean 'trees'"),
        ({"n_estimators": 5}, "Did you mean 'trees'"),
        ({"trees": 0}, "--trees should be greater than or equal to 1"),
        ({"trees": 10**9}, "--trees should be less than"),
        ({"m": "0"}, "--m: '0' is not a number of features"),
        ({"m": "1.5"}, "--m: '1.5' is not"),
        ({"m": ""}, "--m: the list is empty"),
        ({"models": "boosting"}, "'tree', 'bagging' or 'forest'"),
        ({"max_depth": "8..2"}, "runs backwards"),
        ({"max_depth": "1..999999999999"}, "more than 2,000 values"),
        ({"min_samples_leaf": "none"}, "--min-samples-leaf"),
        ({"ccp_alpha": "nan"}, "--ccp-alpha"),
        ({"max_samples": 2}, "--max-samples should be less than or equal to 1"),
        ({"seed": -1}, "--seed"),
        ({"test_size": 1}, "--test-size"),
        ({"test_size": "1/0%"}, "--test-size"),
        ({"test_size": 0.3, "test_file": "t.csv"}, "not both"),
        ({"resplit": True, "test_file": "t.csv"}, "--resplit"),
        ({"models": "bagging", "m": 3}, "forests only"),
        ({"models": "forest", "ccp_alpha": "cv"}, "add tree"),
        ({"replace": False, "max_samples": 1}, "no row out of bag"),
    ],
)
def test_refusals_name_the_option(options, message):
    with pytest.raises(ForestlabError, match=message):
        make_spec(options)


def test_a_stored_spec_reads_back_equal():
    spec = make_spec({"m": "1,sqrt,5..8", "max_depth": "3,none", "ccp_alpha": "0.1,cv", "drop": ["a,b"]})
    assert make_spec(spec.model_dump(mode="json")) == spec


def test_toml_takes_hyphens_and_finds_data_beside_itself(tmp_path):
    (tmp_path / "d.csv").write_text("x,y\n")
    (tmp_path / "s.toml").write_text('data = "d.csv"\nmax-depth = [3, "none"]\nm = "1,sqrt"\nno-replace = true\n')
    spec = SweepSpec.from_toml(tmp_path / "s.toml")
    assert (spec.data, spec.max_depth, spec.m) == (str(tmp_path / "d.csv"), (3, None), ("1", "sqrt"))
    assert not spec.replace


@pytest.mark.parametrize(
    ("text", "message"),
    [("tress = 3", "Did you mean 'trees'"), ("trees = ", "not valid TOML"), ("store = 'x'", "Give it as --store")],
)
def test_bad_toml(tmp_path, text, message):
    (tmp_path / "s.toml").write_text(text)
    with pytest.raises(ForestlabError, match=message):
        SweepSpec.from_toml(tmp_path / "s.toml")
