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

from forestlab.errors import ForestlabError

Command = Callable[..., None]
IdArgument = Annotated[str, typer.Argument(metavar="ID", help="A sweep's or a run's ID, or a unique prefix of one.")]
DataArgument = Annotated[
    str | None,
    typer.Argument(metavar="DATA", help="A CSV, Excel or Parquet file, or a built-in name such as breast_cancer."),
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
JobsOption = Annotated[int | None, typer.Option("--jobs", metavar="N", help="Cores to use. Default: all.")]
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


READING = Group(
    "Reading the table",
    {
        "target": Option("The column to predict.", "COL"),
        "task": Option("classification or regression. Default: inferred.", "TASK"),
        "drop": Option("Columns to leave out.", "COLS", list[str]),
        "keep": Option("Columns to use although they look like identifiers or free text.", "COLS", list[str]),
        "categorical": Option("Columns whose numbers are codes.", "COLS", list[str]),
        "na": Option("More marks for a missing cell, such as -200.", "MARKS", list[str]),
        "sheet": Option("The sheet of a workbook.", "NAME"),
        "header_row": Option("The row that holds the names, from 1.", "N"),
        "no_header": Option("The first row is data.", kind=bool),
        "decimal": Option("The decimal mark: . or ,", "MARK"),
        "date_order": Option("dmy or mdy, for dates such as 03/04/2025.", "ORDER"),
        "encoding": Option("The text encoding, such as cp1250.", "NAME"),
        "test_file": Option("A file of test rows, in place of a split.", "FILE"),
    },
)
SPLIT = Group(
    "The split",
    {
        "test_size": Option("The share of rows kept for testing. Default: 0.2.", "SHARE"),
        "split_seed": Option("The seed of the split. Default: 42.", "N"),
        "resplit": Option("Draw a new split for each repeat.", kind=bool, flags="--resplit/--no-resplit"),
        "stratify": Option("Keep the classes' shares. Default: yes.", kind=bool, flags="--stratify/--no-stratify"),
        "blind": Option("Compute no test result until `forestlab reveal`.", kind=bool),
    },
)
GRID = Group(
    "The grid (each LIST is an axis)",
    {
        "models": Option("Default: tree,bagging,forest.", "LIST", list[str]),
        "trees": Option("B. Every smaller B is measured too. Default: 200.", "N"),
        "m": Option(
            "Features tried at a split, as in 1,2,5..8,sqrt,p/3,p. Default: up to 8 values.", "LIST", list[str]
        ),
        "max_depth": Option("As in 3,5..8,none. Default: none.", "LIST", list[str]),
        "min_samples_leaf": Option("Default: 1.", "LIST", list[str]),
        "criterion": Option("gini or entropy; squared_error in regression.", "LIST", list[str]),
        "ccp_alpha": Option("Pruning strengths; cv prunes the single tree by cross-validation.", "LIST", list[str]),
        "max_samples": Option(
            "The share of rows drawn for a tree. Default: 1, or 0.632 with --no-replace.", "LIST", list[str]
        ),
        "replace": Option("Draw rows with replacement. Default: yes.", kind=bool, flags="--replace/--no-replace"),
        "class_weight": Option("balanced gives each class the same weight.", "KIND"),
        "features": Option("Use only these columns.", "COLS", list[str]),
        "repeats": Option("Fits of each configuration. Default: 3.", "N"),
        "seed": Option("The seed of the trees. Default: 42.", "N"),
        "engine": Option("native, or sklearn for scikit-learn's own digits. Default: native.", "NAME"),
        "tree_engine": Option("Another engine for single trees. Default: that of --engine.", "NAME"),
    },
)
CONCLUDING = Group(
    "Conclusions",
    {
        "tolerance": Option(
            "The excess error at which trees are enough. Default: 0.5% (points), or 1% of the MSE.", "SHARE"
        ),
        "cost_ratio": Option("What a false negative costs, in false positives. Chooses a threshold.", "X"),
    },
)
MEASURING = Group(
    CONCLUDING.title,
    {
        "positive": Option("The class for precision, recall, F1 and AUC. Default: the mean over classes.", "LABEL"),
        "test_permutation": Option("Also measure permutation importance on the test rows.", kind=bool),
    },
)
RUNNING = Group(
    "Running",
    {
        "jobs": Option("Cores to use. Default: all.", "N", int),
        "scheduler": Option("Run on the Dask cluster at this address.", "ADDRESS"),
    },
)
NAMING = Group(
    RUNNING.title,
    {
        "name": Option("The sweep's name. Default: the table's.", "TEXT"),
        "experiment": Option("The MLflow experiment. Default: the table's name.", "TEXT"),
    },
)
SWEEP = (READING, SPLIT, GRID, MEASURING, CONCLUDING, RUNNING, NAMING)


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
        parameters = [*own, *shared.values()]
        call.__dict__["__signature__"] = inspect.Signature(parameters)
        call.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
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
    return option.flags or "--" + name.replace("_", "-")


def _parameter(name: str, option: Option, panel: str) -> inspect.Parameter:
    flags = _flags(name, option)
    kind: Any = option.kind if option.kind in (bool, list[str]) else GenericAlias(list, option.kind)
    info = typer.Option(flags, help=option.help, metavar=option.metavar, rich_help_panel=panel, show_default=False)
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, info]
    )
