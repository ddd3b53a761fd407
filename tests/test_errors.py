"""A refusal names options as its reader would write them."""

import pickle

import pytest

import forestlab as fl


@pytest.mark.parametrize(
    ("message", "in_python"),
    [
        ("Use --task regression, or --decimal ','.", "Use `task='regression'`, or `decimal=','`."),
        ("--test-size 0.9 leaves one row. Add --data FILE.", "`test_size=0.9` leaves one row. Add `data=FILE`."),
        ("Not --no-replace, --no-header or --with.", "Not `replace=False`, `no_header` or `with_columns`."),
        ("The table's '--seed' is no --target.", "The table's '--seed' is no `target`."),
        ("Run `forestlab show --by COL` or --allowed-hosts.", "Run `forestlab show --by COL` or --allowed-hosts."),
    ],
)
def test_python_gets_keywords_and_the_terminal_flags(message, in_python):
    error = pickle.loads(pickle.dumps(fl.ForestlabError(message)))
    assert (error.message, str(error)) == (message, in_python)


def test_a_profile_names_keywords_too():
    shown = str(fl.inspect("iris", task="classification"))
    assert "Read as classification: `task` says so." in shown
