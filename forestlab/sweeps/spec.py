"""What a sweep is asked to do. The command line, a TOML file, Python and the dashboard all build a `SweepSpec`."""

import difflib
import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from pydantic import ConfigDict, ValidationError, ValidationInfo, field_validator, model_validator
from pydantic_core import ErrorDetails

from forestlab.errors import ForestlabError
from forestlab.kinds import KINDS, Kind
from forestlab.parameters import PARAMETERS, REPEATS, SETTINGS, Concluding, Grid, Inputs, Measuring, Naming, Splitting
from forestlab.profile import ReadOptions
from forestlab.spelling import flag

_ELSEWHERE_CALLED = {
    "n_estimators": "trees",
    "max_features": "m",
    "mtry": "m",
    "random_state": "seed",
    "bootstrap": "replace",
}


class SweepSpec(ReadOptions, Inputs, Splitting, Grid, Measuring, Concluding, Naming):
    """A sweep's data, split and grid, parsed and checked. `forestlab.parameters` defines the fields."""

    model_config = ConfigDict(allow_inf_nan=False)

    if TYPE_CHECKING:  # each option takes several spellings

        def __init__(self, **options: Any) -> None: ...

    @classmethod
    def from_toml(cls, path: str | os.PathLike[str]) -> "SweepSpec":
        return make_spec(read_toml(path))

    @property
    def read_options(self) -> ReadOptions:
        return ReadOptions(**{name: getattr(self, name) for name in ReadOptions.model_fields})

    @property
    def kinds(self) -> list[Kind]:
        return [kind for kind in KINDS.values() if kind.name in self.models]

    @property
    def gives_grid(self) -> bool:
        """Whether it names m or the leaf size, which a search would choose, or several values of anything else."""
        axes = (getattr(self, name) or () for name, each in SETTINGS.items() if each.is_list)
        return bool(self.m or self.min_samples_leaf) or any(len(values) > 1 for values in axes)

    @property
    def most_repeats(self) -> int:
        return self.repeats or REPEATS

    def repeats_of(self, kind: Kind) -> int:
        """On the same rows a rival would come out the same each time."""
        return 1 if kind.is_rival and not self.resplit else self.most_repeats

    def seed_of(self, kind: Kind) -> int:
        """A rival's seed deals its folds, which are a split of the rows."""
        return self.split_seed if kind.is_rival else self.seed

    def changed(self, **options: Any) -> "SweepSpec":
        """A validated copy with some options replaced."""
        return make_spec(self.model_dump() | options)

    @field_validator("*", mode="before")
    @classmethod
    def _read(cls, value: Any, info: ValidationInfo) -> Any:
        parameter = PARAMETERS[str(info.field_name)]
        is_unset = value is None and parameter.default is None
        return value if is_unset or parameter.read is None else parameter.read(value)

    @field_validator("models", *(name for name, each in SETTINGS.items() if each.is_list))
    @classmethod
    def _axis(cls, values: tuple[Any, ...] | None) -> tuple[Any, ...] | None:
        if values == ():
            raise ValueError("the list is empty")
        return None if values is None else tuple(dict.fromkeys(values))

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if self.test_file and self.test_size not in (0, Splitting.test_size):
            raise ValueError("Give --test-size or --test-file, not both")
        if self.resplit and (self.test_file or self.test_size == 0):
            raise ValueError(
                "--resplit draws new test rows for each repeat, so it needs --test-size above 0 and no --test-file"
            )
        if sum(map(bool, (self.group, self.time, self.independent))) > 1:
            raise ValueError("Give one of --group, --time and --independent: each says which rows to hold out")
        if self.m and not any(kind.draws_features for kind in self.kinds):
            raise ValueError("--m applies to forests only: add forest to --models, or leave --m out")
        if "cv" in (self.ccp_alpha or ()) and not any(kind.is_one_tree for kind in self.kinds):
            raise ValueError("--ccp-alpha cv prunes the single tree: add tree to --models, or give numbers")
        if not self.replace and 1 in (self.max_samples or ()):
            raise ValueError("--no-replace with --max-samples 1 leaves no row out of bag. Use a share below 1")
        return self


def make_spec(options: Mapping[str, Any]) -> SweepSpec:
    """A spec from options as a user gave them, or a refusal that names each one at fault."""
    try:
        return SweepSpec.model_validate(dict(options))
    except ValidationError as error:
        # A union reports once for each of its members; the first report is enough.
        faults = {fault["loc"][:1]: fault for fault in reversed(error.errors())}
        raise ForestlabError("\n".join(_explain(fault) for fault in reversed(faults.values()))) from None


def read_toml(path: str | os.PathLike[str]) -> dict[str, Any]:
    """A spec file's options. Keys may be spelled with hyphens, and file names are looked for beside it first."""
    try:
        document = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise ForestlabError(f"Cannot read the spec {path}: {error.strerror}.") from None
    except ValueError as error:
        raise ForestlabError(f"The spec {path} is not valid TOML: {error}.") from None
    options = {key.replace("-", "_"): value for key, value in document.items()}
    if isinstance(options.get("no_replace"), bool):  # as the command line spells it
        options["replace"] = not options.pop("no_replace")
    if len(options) < len(document):
        raise ForestlabError(f"{path} gives an option twice, in two spellings. Keep one.")
    for key in options:
        if key not in SweepSpec.model_fields:
            raise ForestlabError(f"{path}: {_unknown(key)}")
    for key in ("data", "test_file"):
        if isinstance(options.get(key), str) and (beside := Path(path).parent / options[key]).is_file():
            options[key] = str(beside)
    return options


def _explain(fault: ErrorDetails) -> str:
    message = fault["msg"].removeprefix("Value error, ")
    if not fault["loc"]:
        return f"{message}."
    field = str(fault["loc"][0])
    if fault["type"] == "extra_forbidden":
        return _unknown(field)
    if fault["type"] == "value_error":
        return f"{flag(field)}: {message}."
    rule = message.removeprefix("Input") if message.startswith("Input") else f": {message}"
    return f"{flag(field)}{rule}; got {fault['input']!r}."


def _unknown(key: str) -> str:
    if key in ("store", "jobs", "scheduler"):
        return f"{key!r} says where or how to run, and is no part of a spec. Give it as {flag(key)}."
    nearest = difflib.get_close_matches(_ELSEWHERE_CALLED.get(key, key), SweepSpec.model_fields, n=1)
    hint = f"Did you mean {nearest[0]!r}?" if nearest else f"The options are {', '.join(SweepSpec.model_fields)}."
    return f"A sweep has no option {key!r}. {hint}"
