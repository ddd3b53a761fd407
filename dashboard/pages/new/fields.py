"""The form's fields, each named after the option that it sets, and the remedies that change them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import dash_bootstrap_components as dbc
from dash import html

from forestlab.parameters import Task
from forestlab.profile import Notice

from ...frame import controls
from ...frame.view import View

ROLE = "role."  # followed by a column's name
TYPING_PAUSE_MS = 250  # long enough that a half-typed list is seldom refused
YES_NO = {"1": "Yes", "0": "No"}
AUTOMATIC = {"": "Automatic"}
ENGINES = {"native": "Native (fast)", "sklearn": "scikit-learn"}
MODELS = {"tree": "Single tree", "bagging": "Bagging", "forest": "Forest"}
FLAG = re.compile(r"--([a-z][a-z-]*)")
SETTING = re.compile(r"--(na|class-weight) (-?\d+(?:\.\d+)?|balanced)")
# The sentence has named the column already.
NAMED_COLUMN = re.compile(r"(--(?:drop|keep)) (['\"]).*\2(?=\.$)")


@dataclass(frozen=True)
class Field:
    name: str
    label: str
    hint: str = ""
    placeholder: str = ""
    options: Mapping[str, str] | None = None  # makes it a list to choose from
    task: Task | None = None  # the only task that it applies to


MISSING = Field("na", "Missing marks", "Besides the usual ones, as in -200", "none")
READING = (
    Field("header_row", "Header row", "The row with the names, from 1", "automatic"),
    Field("no_header", "First row is data", options={"0": "Automatic", "1": "Yes"}),
    MISSING,
    Field("sheet", "Sheet", "Of a workbook", "automatic"),
    Field("decimal", "Decimal mark", options={**AUTOMATIC, ".": "Point", ",": "Comma"}),
    Field("date_order", "Dates", options={**AUTOMATIC, "dmy": "Day first", "mdy": "Month first"}),
    Field("encoding", "Encoding", "As in cp1250", "automatic"),
)
TASK = Field("task", "Read it as", options={**AUTOMATIC, "classification": "Classes", "regression": "A number"})
GRID = (
    Field("trees", "Trees (B)", "Every smaller size is measured too"),
    Field("m", "Features per split (m)", "As in 1, 2, 5..8, sqrt, p/3", "automatic"),
    Field("repeats", "Repeats", "Fits with different seeds"),
    Field("test_size", "Test share", "Rows kept out of training"),
    Field("name", "Name", placeholder="the table's"),
)
MORE = (
    Field("max_depth", "Max depth", "As in 3, 5..8, none"),
    Field("min_samples_leaf", "Min rows in a leaf", "As in 1, 5, 20"),
    Field("criterion", "Criterion", "As in gini, entropy", "gini", task="classification"),
    Field("ccp_alpha", "Pruning (ccp_alpha)", "cv prunes the single tree", "automatic"),
    Field("max_samples", "Row share", "Drawn for each tree, as in 0.5, 1", "automatic"),
    Field("replace", "Draw with replacement", options=YES_NO),
    Field("class_weight", "Class weight", options={"": "None", "balanced": "Balanced"}, task="classification"),
    Field("stratify", "Stratify the split", options=YES_NO, task="classification"),
    Field("resplit", "New split each repeat", options=YES_NO),
    Field("blind", "Blind", "No test result until you reveal it", options=YES_NO),
    Field("test_permutation", "Test permutation", "One more importance measure", options=YES_NO),
    Field("seed", "Seed"),
    Field("split_seed", "Split seed"),
    Field("engine", "Engine", options=ENGINES),
    Field("tree_engine", "Engine of a single tree", options={"": "The same", **ENGINES}),
)
OPTION_NAMES = ("target", "task", "positive", "models", *(field.name for field in (*GRID, *MORE)))


def as_text(value: Any) -> str:
    """An option as it would be typed."""
    if isinstance(value, tuple):
        texts = ["none" if item is None else as_text(item) for item in value]
        return ", ".join('"' + text.replace('"', '""') + '"' if {*text} & {*',"'} else text for text in texts)
    if isinstance(value, bool):
        return str(int(value))
    return "" if value is None else str(value)


def control(view: View, field: Field, default: Any, *, as_you_type: bool = True) -> html.Label:
    tie = controls.bound(field.name, as_text(default))
    value = view.query.get(field.name, tie["default"])
    entry: Any
    if field.options is None:
        pause = TYPING_PAUSE_MS if as_you_type else True
        entry = dbc.Input(id=tie, value=value, type="text", placeholder=field.placeholder, debounce=pause, size="sm")
    else:
        # dbc.Select shows its placeholder, not our option, for the empty value.
        options, empty = controls.as_options(field.options), field.options.get("", "")
        value = value if value in field.options else ""
        entry = dbc.Select(id=tie, value=value, options=options, placeholder=empty, size="sm")
    return controls.labelled(field.label, entry, field.hint)


NAMES = {each.name: f"“{each.label}”" for each in (*READING, TASK, *GRID, *MORE)} | {
    "target": "“Column to predict”",
    "positive": "“Positive class”",
    "models": "“Models”",
    "test_file": "a test file",
    "drop": "the role “ignored”",
    "keep": "the role “feature”",
    "categorical": "the role “categorical”",
}


@dataclass(frozen=True)
class Advice:
    text: str
    label: str = ""
    values: dict[str, str] = field(default_factory=dict)  # what to put in the form's address


def reworded(message: str) -> str:
    message = NAMED_COLUMN.sub(r"\1", message)
    message = SETTING.sub(r"\2 in --\1", message)
    return FLAG.sub(lambda flag: NAMES.get(flag[1].replace("-", "_"), flag[0]), message)


def advice(notice: Notice, marks: str = "") -> Advice:
    """`marks` are the missing marks that the form holds already."""
    text = reworded(notice.message)
    if setting := SETTING.search(notice.message):
        if setting[1] == "na":
            return Advice(text, f"Read {setting[2]} as missing", {"na": ", ".join(filter(None, [marks, setting[2]]))})
        return Advice(text, "Balance the classes", {"class_weight": setting[2]})
    if (notice.kind == "leak" or "--drop" in notice.message) and notice.columns:
        label = "Leave it out" if len(notice.columns) == 1 else "Leave them out"
        return Advice(text, label, {ROLE + name: "ignored" for name in notice.columns})
    return Advice(text)
