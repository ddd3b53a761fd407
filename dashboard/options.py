"""A sweep's options on the pages: their names, their text in the form's address, and the remedies that set them."""

from collections.abc import Mapping
from typing import Any, NamedTuple
from urllib.parse import urlencode

from forestlab.parameters import PARAMETERS
from forestlab.profile import Notice
from forestlab.records import Sweep
from forestlab.spelling import flags_in, respelled
from forestlab.wording import capital

ROLE = "role."  # followed by a column's name
HOLD_OUT = "hold_out"  # one field for the options independent, group and time
BY_COLUMN = ("time", "group")
ROLES = {"drop": "ignored", "keep": "feature", "categorical": "categorical"}  # the form's way to set these options
NAMES = (
    {name: f"“{parameter.title}”" for name, parameter in PARAMETERS.items()}
    | {f"no_{name}": f"“No” in “{each.title}”" for name, each in PARAMETERS.items() if each.default is True}
    | {option: f"the role “{role}”" for option, role in ROLES.items()}
    | {"test_file": "a test file", "top_features": "the number of leading features"}
)


def by_label(message: str) -> str:
    """A refusal or a step of the reader, with the form's names in place of the library's flags."""

    def spell(option: str, word: str) -> str | None:
        if option not in NAMES:
            return None
        choices = PARAMETERS[option].choices if option in PARAMETERS else None
        choice = (choices or {}).get(word.strip(" '"))
        return f"“{choice}” in {NAMES[option]}" if choice else NAMES[option] + word

    text = respelled(message, spell).replace("`forestlab predict`", "the Predict page after the sweep")
    return capital(text) if message.startswith("--") else text


def named_in(message: str) -> list[tuple[str, str]]:
    """The options that a refusal names, each with the word after it."""
    return [(option, word.strip(" '")) for _, option, word in flags_in(message) if option in PARAMETERS]


def as_text(value: Any) -> str:
    """An option as it would be typed."""
    if isinstance(value, tuple | list):
        texts = ["none" if item is None else as_text(item) for item in value]
        return ", ".join('"' + text.replace('"', '""') + '"' if {*text} & {*',"'} else text for text in texts)
    if isinstance(value, bool):
        return str(int(value))
    return "" if value is None else str(value)


class Change(NamedTuple):
    label: str
    values: dict[str, str]  # what to put in the form's address


def change_for(notice: Notice, target: str, held: Mapping[str, str], *, stored: bool) -> Change | None:
    """The remedy as a change to a form that holds `held`. None if there is nothing that a button could set."""
    if notice.remedy is None or not notice.remedy.values:
        return None
    option, values = notice.remedy.option, notice.remedy.values
    if option in ROLES:
        # The target has no role to set, and a stored table no longer has its cells as they were written.
        roles = {ROLE + name: ROLES[option] for name in values if name != target and (option == "drop" or not stored)}
        return Change(f"Give {'it' if len(roles) == 1 else 'them'} {NAMES[option]}", roles) if roles else None
    if option in BY_COLUMN:
        return Change(f"Make {values[0]} the {PARAMETERS[option].label}", {HOLD_OUT: option, option: values[0]})
    text, before = as_text(values), held.get(option)
    if PARAMETERS[option].is_list:
        return Change(f"Add {text} to {NAMES[option]}", {option: f"{before}, {text}" if before else text})
    return Change(f"Set {NAMES[option]} to {text}", {option: text}) if text != before else None


def rerun_link(notice: Notice, sweep: Sweep) -> tuple[str, str] | None:
    """The text and address of a link to the form of a rerun, with the remedy filled in."""
    held = {name: as_text(value) for name, value in sweep.details.spec.items()}
    change = change_for(notice, sweep.target, held, stored=True)
    return change and (f"{change.label} in a rerun", f"/new?data=stored:{sweep.sweep_id}&{urlencode(change.values)}")
