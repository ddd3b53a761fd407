"""Messages and notices name the command line's flags. Here they name the form's fields, and offer the change."""

import re
from dataclasses import dataclass, field

from dashboard.pages.new import fields
from experiments.report import Notice

NAMES = {each.name: f"“{each.label}”" for each in (*fields.READING, fields.TASK, *fields.GRID, *fields.MORE)} | {
    "target": "“Column to predict”",
    "positive": "“Positive class”",
    "models": "“Models”",
    "test_file": "a test file",
    "drop": "the role “ignored”",
    "keep": "the role “feature”",
    "categorical": "the role “categorical”",
}
FLAG = re.compile(r"--([a-z][a-z-]*)")
SETTING = re.compile(r"--(na|class-weight) (-?\d+(?:\.\d+)?|balanced)")
# The sentence has named the column already.
NAMED_COLUMN = re.compile(r"(--(?:drop|keep)) (['\"]).*\2(?=\.$)")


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
        return Advice(text, label, {fields.ROLE + name: "ignored" for name in notice.columns})
    return Advice(text)
