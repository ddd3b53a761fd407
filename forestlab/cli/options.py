"""Options that several commands share, defined once.

A sweep's options arrive as text and only when given. `SweepSpec` parses them, so that the command line, a TOML file
and Python accept the same spellings and get the same messages.
"""

import functools
import inspect
from collections.abc import Callable, Mapping
from types import GenericAlias
from typing import Annotated, Any, NamedTuple

import typer

from forestlab import parameters
from forestlab.errors import ForestlabError
from forestlab.parameters import Parameter
from forestlab.spelling import flag, most_trees, one_whole, share
from forestlab.wording import setting_text

Command = Callable[..., None]
_METAVARS: dict[object, str] = {one_whole: "N", most_trees: "N", share: "SHARE"}
_JOBS = "Cores to use. Default: all."
IdArgument = Annotated[str, typer.Argument(metavar="ID", help="A sweep's or a run's ID, or a unique prefix of one.")]
DataArgument = Annotated[
    str | None,
    typer.Argument(metavar="DATA", help="A CSV, Excel or other table file, or a built-in name such as breast_cancer."),
]
SpecOption = Annotated[str | None, typer.Option("--spec", metavar="FILE", help="A TOML spec. Options given here win.")]
StoreOption = Annotated[
    str | None,
    typer.Option(
        "--store", metavar="PATH|URI", help="A folder or an MLflow URI. Default: MLFLOW_TRACKING_URI, else ./mlruns."
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", metavar=" ", help="Print one JSON object and nothing else.")]
RunArgument = Annotated[
    str, typer.Argument(metavar="RUN", help="A run's ID, or a sweep's for its recommended run. A prefix is enough.")
]
JobsOption = Annotated[int | None, typer.Option("--jobs", metavar="N", help=_JOBS)]
ByOption = Annotated[
    str | None, typer.Option("--by", metavar="COL", help="Errors by the subgroups of a column, a feature or not.")
]
OriginalOption = Annotated[
    list[str] | None,
    typer.Option("--data", metavar="FILE", help="The swept table, if the store lacks --by. Again for its test file."),
]
ThresholdOption = Annotated[
    float | None,
    typer.Option(
        "--threshold",
        metavar="P",
        help="Predict the positive class from this probability up. Default: what the sweep's --cost-ratio recommends.",
    ),
]


class Option(NamedTuple):
    help: str
    metavar: str = " "  # blank for a switch, which Typer would label <bool>
    kind: Any = str
    flags: str | None = None


class Group(NamedTuple):
    title: str
    options: Mapping[str, Option]


def _option(parameter: Parameter) -> Option:
    name, default = parameter.name, parameter.default
    usual = parameter.automatic or ",".join(map(setting_text, default if isinstance(default, tuple) else [default]))
    parts = (
        parameter.help,
        parameter.example and f"As in {parameter.example.replace(', ', ',')}.",
        (parameter.automatic or default) and f"Default: {usual}.",
    )
    help_text = " ".join(part for part in parts if isinstance(part, str) and part)
    if isinstance(default, bool):
        both = None if name.startswith("no_") else f"{flag(name)}/{flag('no_' + name)}"
        return Option(help_text, kind=bool, flags=both)
    if parameter.is_list:
        return Option(help_text, "LIST", list[str])
    metavar = "|".join(parameter.choices or ()) or _METAVARS.get(parameter.read, name.rpartition("_")[2].upper())
    return Option(help_text, metavar)


def _group(title: str, *groups: type) -> Group:
    return Group(title, {each.name: _option(each) for each in parameters.members(*groups) if each.name != "data"})


READING = _group("Reading the table", parameters.Inputs, parameters.Reading)
GRID = _group("The grid (each LIST is an axis)", parameters.Grid)
CONCLUDING = _group("Conclusions", parameters.Concluding)
RUNNING = Group(
    "Running",
    {
        "jobs": Option(_JOBS, "N", int),
        "scheduler": Option("Run on the Dask cluster at this address.", "ADDRESS"),
    },
)
SWEEP = (
    READING,
    _group("The split", parameters.Splitting),
    GRID,
    _group(CONCLUDING.title, parameters.Measuring),
    CONCLUDING,
    RUNNING,
    _group(RUNNING.title, parameters.Naming),
)


def with_options(*groups: Group) -> Callable[[Command], Command]:
    """Give a command these options. It receives in its `**options` those that the user typed."""
    options = {name: option for group in groups for name, option in group.options.items()}
    shared = {name: _parameter(name, option, group.title) for group in groups for name, option in group.options.items()}

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def call(**values: Any) -> None:
            typed = {
                name: _joined(name, options[name], given) for name in shared if (given := values.pop(name)) is not None
            }
            command(**values, **typed)

        own = [p for p in inspect.signature(command).parameters.values() if p.kind is not p.VAR_KEYWORD]
        every = [*own, *shared.values()]
        call.__dict__["__signature__"] = inspect.Signature(every)
        call.__annotations__ = {parameter.name: parameter.annotation for parameter in every}
        return call

    return decorate


def gather(path: str | None, data: str | None, options: dict[str, Any]) -> dict[str, Any]:
    """The options of a TOML spec, if any, under those of the command line."""
    from forestlab.sweeps.spec import read_toml

    return (read_toml(path) if path else {}) | options | ({"data": data} if data else {})


def _joined(name: str, option: Option, given: Any) -> Any:
    """A list may come in parts. Any other option takes one value, however often it is given."""
    if option.kind is bool:
        return given
    if option.kind == list[str]:
        return ", ".join(given)  # without the space, -99 and 0 would look like one number
    if len(set(given)) > 1:
        raise ForestlabError(f"{_flags(name, option)} is given more than once, and takes one value. Keep one.")
    return given[0]


def _flags(name: str, option: Option) -> str:
    return option.flags or flag(name)


def _parameter(name: str, option: Option, panel: str) -> inspect.Parameter:
    flags = _flags(name, option)
    kind: Any = option.kind if option.kind in (bool, list[str]) else GenericAlias(list, option.kind)
    info = typer.Option(flags, help=option.help, metavar=option.metavar, rich_help_panel=panel, show_default=False)
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, info]
    )
