import numpy as np
import pytest

from forestlab import ForestlabError, SweepSpec
from forestlab.sweeps.spec import make_spec


@pytest.mark.parametrize(
    ("option", "given", "expected"),
    [
        ("models", "Tree, forest", ("tree", "forest")),
        ("trees", "50,200,100", 200),
        ("trees", "100,200", 200),
        ("trees", "10,50,100,500", 500),
        ("trees", "50,100", 100),
        ("trees", "2, 500", 500),
        ("trees", 200.0, 200),
        ("m", "2 .. 5, p / 3", ("2..5", "p/3")),
        ("min_samples_leaf", "1,10,100", (1, 10, 100)),
        ("ccp_alpha", "0,0.01,0.1", (0, 0.01, 0.1)),
        ("ccp_alpha", "0, 5", (0, 5)),
        ("ccp_alpha", "0,10,100", (0, 10, 100)),
        ("max_samples", "0.5,1", (0.5, 1)),
        ("na", "-99,-999,?", ("-99", "-999", "?")),
        ("na", "97,98,99", ("97", "98", "99")),
        ("na", '"-99,0"', ("-99,0",)),
        ("na", "-99, 0", ("-99", "0")),
        ("na", [-99, 0], ("-99", "0")),
        ("na", "not known", ("not known",)),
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
        ({"trees": 0}, "`trees` should be greater than or equal to 1"),
        ({"trees": 10**9}, "`trees` should be less than"),
        ({"m": "0"}, "`m`: '0' is not a number of features"),
        ({"m": "1.5"}, "`m`: '1.5' is not"),
        ({"m": ""}, "`m`: the list is empty"),
        ({"models": "network"}, "Choose from tree, bagging, forest"),
        ({"max_depth": "8..2"}, "runs backwards"),
        ({"max_depth": "1..999999999999"}, "more than 2,000 values"),
        ({"min_samples_leaf": "none"}, "`min_samples_leaf`"),
        ({"ccp_alpha": "nan"}, "`ccp_alpha`"),
        ({"max_samples": 2}, "`max_samples` should be less than or equal to 1"),
        ({"seed": -1}, "`seed`"),
        ({"test_size": 1}, "`test_size`"),
        ({"test_size": "1/0%"}, "`test_size` should be a valid number.*got '1/0%'"),
        ({"test_size": 0.3, "test_file": "t.csv"}, "not both"),
        ({"resplit": True, "test_file": "t.csv"}, "`resplit`"),
        ({"models": "bagging", "m": 3}, "forests only"),
        ({"models": "forest", "ccp_alpha": "cv"}, "add tree"),
        ({"replace": False, "max_samples": 1}, "no row out of bag"),
    ],
)
def test_refusals_name_the_option(options, message):
    with pytest.raises(ForestlabError, match=message):
        make_spec(options)


@pytest.mark.parametrize(
    ("option", "typed"),
    [
        *(("trees", text) for text in ("1,000", "2,500", "12,500", "500,1,500", "1.000", "1 000", "0,5", "none,5")),
        *(("min_samples_leaf", text) for text in ("1 5", "1\t5", ["1 5"], "1,000", "1;5")),
        *(("max_depth", text) for text in ("1,000", "1 0", "2..4 6")),
        *(("m", text) for text in ("1 2", "1,000", "2.000", "2 p", "0,5")),
        *(("ccp_alpha", text) for text in ("0,01", "0,5", "1,5,cv", "0,1,0,2", "0,1, 0,2", "2,5e-3", "0 1")),
        *(("max_samples", text) for text in ("0,5", "1,5%", "5 0%")),
        *(("na", text) for text in ("-99,0", "?,-99,0", "9,999", "-99,0,-999,0", "99,0,999,0", "-99 -98", "-9;-8")),
        *((name, "1.000") for name in ("repeats", "seed", "split_seed", "header_row")),
        *((name, "0,5") for name in ("test_size", "tolerance", "cost_ratio")),
    ],
)
def test_what_could_be_read_as_another_number_is_refused(option, typed):
    with pytest.raises(ForestlabError, match=f"`{option}`"):
        make_spec({option: typed})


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
    [
        ("max-depth = 3\nmax_depth = 4", "twice"),
        ("tress = 3", "Did you mean 'trees'"),
        ("trees = ", "not valid TOML"),
        ("store = 'x'", "Give it as `store`"),
    ],
)
def test_bad_toml(tmp_path, text, message):
    (tmp_path / "s.toml").write_text(text)
    with pytest.raises(ForestlabError, match=message):
        SweepSpec.from_toml(tmp_path / "s.toml")
