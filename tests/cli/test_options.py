"""An option that is given more than once."""

import pytest
import typer
from typer.testing import CliRunner

from forestlab import ForestlabError
from forestlab.cli.options import SWEEP, with_options
from forestlab.sweeps.spec import make_spec


def parsed(line):
    """The exit status, and the options that a command received."""
    received, app = {}, typer.Typer()

    @app.command()
    @with_options(*SWEEP)
    def command(**options):
        received.update(options)

    return CliRunner().invoke(app, line, catch_exceptions=False).exit_code, received


def test_a_list_may_come_in_parts():
    _, options = parsed("--m 1 --m 2,3 --na -99 --na 0 --ccp-alpha 0 --ccp-alpha 5 --seed 1 --seed 1 --no-replace")
    assert make_spec(options) == make_spec(
        {"m": [1, 2, 3], "na": [-99, 0], "ccp_alpha": [0, 5], "seed": 1, "replace": False}
    )


def test_only_what_was_typed_is_passed_on():
    assert parsed("--blind --jobs 2") == (0, {"blind": True, "jobs": 2})


@pytest.mark.parametrize("line", ["--trees 10 --trees 20", "--target a --target b", "--jobs 1 --jobs 2"])
def test_a_second_value_is_refused(line):
    with pytest.raises(ForestlabError) as refusal:
        parsed(line)
    assert refusal.value.message.startswith(f"{line.split()[0]} is given more than once")


def test_values_with_spaces_between_them_are_refused():
    assert parsed("--m 1 2") == (2, {})
