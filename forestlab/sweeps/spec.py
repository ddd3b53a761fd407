"""What a sweep is asked to do. The command line, a TOML file, Python and the dashboard all build a `SweepSpec`."""

import difflib
import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, ValidationError, field_validator, model_validator
from pydantic_core import ErrorDetails

from forestlab import spelling
from forestlab.errors import ForestlabError
from forestlab.limits import MAX_REPEATS, MAX_TREES
from forestlab.parameters import Criterion, Engine, Model
from forestlab.profile import ReadOptions

ALL_MODELS: tuple[Model, ...] = ("tree", "bagging", "forest")
_CRITERIA = {"log_loss": "entropy", "mse": "squared_error"}
_ELSEWHERE_CALLED = {
    "n_estimators": "trees",
    "max_features": "m",
    "mtry": "m",
    "random_state": "seed",
    "bootstrap": "replace",
}

Count = Annotated[int, Field(ge=1, lt=2**31)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Name = Annotated[str, Field(min_length=1, max_length=200)]


class SweepSpec(ReadOptions):
    """A sweep's data, split and grid. A field that is a tuple is an axis of the grid; None leaves the choice to us."""

    model_config = ConfigDict(allow_inf_nan=False)

    data: str | None = None
    target: str | None = None
    features: tuple[str, ...] = ()
    positive: str | None = None

    test_file: str | None = None
    test_size: Annotated[float, Field(ge=0, lt=1)] = 0.2
    split_seed: Seed = 42
    stratify: bool = True
    resplit: bool = False
    blind: bool = False

    models: tuple[Model, ...] = ALL_MODELS
    trees: Annotated[int, Field(ge=1, le=MAX_TREES)] = 200
    m: tuple[str, ...] | None = None
    max_depth: tuple[Count | None, ...] = (None,)
    min_samples_leaf: tuple[Count, ...] = (1,)
    criterion: tuple[Criterion, ...] | None = None
    ccp_alpha: tuple[Annotated[float, Field(ge=0)] | Literal["cv"], ...] | None = None
    max_samples: tuple[Annotated[float, Field(gt=0, le=1)], ...] | None = None
    replace: bool = True
    class_weight: Literal["balanced"] | None = None
    engine: Engine = "native"
    tree_engine: Engine | None = None  # None: a single tree uses `engine` too
    repeats: Annotated[int, Field(ge=1, le=MAX_REPEATS)] = 3
    seed: Seed = 42
    test_permutation: bool = False

    tolerance: Annotated[float, Field(gt=0, lt=1)] | None = None
    cost_ratio: Annotated[float, Field(gt=0)] | None = None
    name: Name | None = None
    experiment: Name | None = None

    @classmethod
    def from_toml(cls, path: str | os.PathLike[str]) -> "SweepSpec":
        return make_spec(read_toml(path))

    @property
    def read_options(self) -> ReadOptions:
        return ReadOptions(**{name: getattr(self, name) for name in ReadOptions.model_fields})

    def changed(self, **options: Any) -> "SweepSpec":
        """A validated copy with some options replaced."""
        return make_spec(self.model_dump() | options)

    @field_validator("data", "test_file", "target", "positive", "sheet", mode="before")
    @classmethod
    def _text(cls, value: Any) -> Any:
        return value if value is None or isinstance(value, list | tuple | dict) else str(value)

    @field_validator("features", "drop", "keep", "categorical", mode="before")
    @classmethod
    def _names(cls, value: Any) -> Any:
        return spelling.names(value)

    @field_validator("na", mode="before")
    @classmethod
    def _marks(cls, value: Any) -> Any:
        return spelling.marks(value)

    @field_validator("repeats", "seed", "split_seed", "header_row", mode="before")
    @classmethod
    def _whole(cls, value: Any) -> Any:
        return None if value is None else spelling.whole(str(value).strip())

    @field_validator("models", "criterion", mode="before")
    @classmethod
    def _keywords(cls, value: Any) -> Any:
        return None if value is None else [_CRITERIA.get(word, word) for word in spelling.words(value)]

    @field_validator("trees", mode="before")
    @classmethod
    def _most_trees(cls, value: Any) -> Any:
        return spelling.most_trees(value)

    @field_validator("m", mode="before")
    @classmethod
    def _m(cls, value: Any) -> Any:
        if value is None:
            return None
        for word in spelling.words(value):
            spelling.check_m(word)
        return spelling.words(value)

    @field_validator("max_depth", "min_samples_leaf", mode="before")
    @classmethod
    def _whole_numbers(cls, value: Any) -> Any:
        return spelling.whole_numbers(value)

    @field_validator("ccp_alpha", "max_samples", mode="before")
    @classmethod
    def _numbers(cls, value: Any) -> Any:
        return None if value is None else spelling.fractions(value)

    @field_validator("test_size", "tolerance", mode="before")
    @classmethod
    def _share(cls, value: Any) -> Any:
        return spelling.share(value)

    @field_validator("class_weight", mode="before")
    @classmethod
    def _none(cls, value: Any) -> Any:
        return None if value == "none" else value

    @field_validator("models", "m", "max_depth", "min_samples_leaf", "criterion", "ccp_alpha", "max_samples")
    @classmethod
    def _axis(cls, values: tuple[Any, ...] | None) -> tuple[Any, ...] | None:
        if values == ():
            raise ValueError("the list is empty")
        return None if values is None else tuple(dict.fromkeys(values))

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if self.test_file and self.test_size not in (0, type(self).model_fields["test_size"].default):
            raise ValueError("Give --test-size or --test-file, not both")
        if self.resplit and (self.test_file or self.test_size == 0):
            raise ValueError(
                "--resplit draws new test rows for each repeat, so it needs --test-size above 0 and no --test-file"
            )
        if self.m and "forest" not in self.models:
            raise ValueError("--m applies to forests only: add forest to --models, or leave --m out")
        if "cv" in (self.ccp_alpha or ()) and "tree" not in self.models:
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


def flag(field: str) -> str:
    return "--" + field.replace("_", "-")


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
