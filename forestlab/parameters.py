"""Every option of a sweep, defined once.

`SweepSpec`, the command line's options, the form's fields, run names, labels and tuning are all derived from these
definitions. Nothing heavy is imported, so that `--help` can read them.
"""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field, fields
from typing import Annotated, Any, Literal

from annotated_types import Interval, Len

from forestlab import spelling
from forestlab.kinds import EVERY_KIND, KINDS, Ability, Kind
from forestlab.numerals import DecimalMark

Task = Literal["classification", "regression"]
Engine = Literal["native", "sklearn"]
Criterion = Literal["gini", "entropy", "squared_error"]
DateOrder = Literal["dmy", "mdy"]
Count = Annotated[int, Interval(ge=1, lt=2**31)]
Seed = Annotated[int, Interval(ge=0, lt=2**32)]
Name = Annotated[str, Len(1, 200)]

PASTING_SHARE = 0.632  # the share of distinct rows in a bootstrap sample
FULL_TREES, MOST_AUTO_TREES, REPEATS = 200, 1_000, 3
MAX_TREES, MAX_REPEATS = 100_000, 1_000
ENGINES = {"native": "Native (fast)", "sklearn": "scikit-learn"}


@dataclass(frozen=True, kw_only=True)
class Settings:
    """One configuration of the grid, with every value resolved.

    The names are scikit-learn's, except `trees` (B) and `m` (features per split). A default is the usual value, and
    that of a run which was stored without the field.
    """

    model: str  # a key of EVERY_KIND
    engine: Engine = "native"
    trees: int = 1
    m: int  # p, unless the kind draws features
    criterion: Criterion = "gini"
    max_depth: int | None = None
    min_samples_leaf: int = 1
    ccp_alpha: float | Literal["cv"] = 0.0  # "cv", for a single tree: chosen by cross-validation on the training rows
    max_samples: float = 1.0  # the share of training rows drawn for each tree
    replace: bool = True
    class_weight: Literal["balanced"] | None = None
    rounds: int | None = None  # the most that boosting may take; None leaves it to the table's shape

    @property
    def needs_sklearn(self) -> bool:
        return self.engine == "sklearn" or self.kind.is_rival

    @property
    def kind(self) -> Kind:
        return EVERY_KIND[self.model]


USUAL = {each.name: each.default for each in fields(Settings) if each.name not in ("model", "m")}


@dataclass
class Parameter:
    """Written as the value of a field below, it leaves its default there and enters `PARAMETERS`."""

    default: Any
    label: str  # in lower case, as inside a sentence
    help: str
    read: Callable[[Any], Any] | None = None  # from what a user typed
    _: KW_ONLY
    symbol: str = ""  # a shorter name, which sentences prefer
    example: str = ""
    automatic: str = ""  # what an empty default comes to
    choices: Mapping[str, str] | None = None  # each value's label
    task: Task | None = None  # the only task that it applies to
    form: Literal["reading", "main", "more"] | None = "more"  # None: the form has no plain field for it
    # For a field of Settings:
    needs: Ability | None = None  # a kind of model that lacks this does not take the setting
    tag: str | Callable[[Settings], str] = ""  # in a run's name; a text is filled in and used if the value is unusual
    turn: int | None = None  # when tuning settles it, from 1; None if it is never tuned
    larger_is_simpler: bool = False

    name: str = field(init=False)
    group: type = field(init=False)
    is_list: bool = field(init=False)

    def __set_name__(self, group: type, name: str) -> None:
        self.name, self.group, self.is_list = name, group, str(group.__annotations__[name]).startswith("tuple")
        setattr(group, name, self.default)
        PARAMETERS[name] = self

    @property
    def term(self) -> str:
        return self.symbol or self.label

    @property
    def title(self) -> str:
        """Such as "Features per split (m)", for a field or a heading."""
        return self.label[0].upper() + self.label[1:] + (f" ({self.symbol})" if self.symbol else "")

    def applies_to(self, kind: Kind) -> bool:
        return self.needs is None or getattr(kind, self.needs)

    def tag_of(self, settings: Settings) -> str:
        if callable(self.tag):
            return self.tag(settings)
        value = getattr(settings, self.name)
        return self.tag.format(value) if self.applies_to(settings.kind) and value != USUAL.get(self.name) else ""


PARAMETERS: dict[str, Parameter] = {}
option: Callable[..., Any] = Parameter  # so that it passes for a value of the field's type


class Inputs:
    data: str | None = option(None, "data", "A file, or a built-in name.", spelling.text, form=None)
    target: str | None = option(None, "column to predict", "The column to predict.", spelling.text, form=None)
    test_file: str | None = option(None, "test file", "Test rows, in place of a split.", spelling.text, form=None)


class Reading:
    """Overrides for what the reader would otherwise work out."""

    task: Task | None = option(
        None,
        "read it as",
        "What the target holds.",
        choices={"classification": "Classes", "regression": "A number"},
        automatic="automatic",
        form=None,
    )
    header_row: int | None = option(
        None, "header row", "The row with the names, from 1.", spelling.one_whole, automatic="automatic", form="reading"
    )
    no_header: bool = option(
        False, "first row is data", "The table has no header.", automatic="automatic", form="reading"
    )
    na: tuple[str, ...] = option(
        (), "missing marks", "More marks for a missing cell.", spelling.marks, example="-200", form="reading"
    )
    sheet: str | None = option(
        None, "sheet", "The sheet of a workbook.", spelling.text, automatic="automatic", form="reading"
    )
    decimal: DecimalMark | None = option(
        None, "decimal mark", "As in 1.5 or 1,5.", choices={".": "Point", ",": "Comma"}, form="reading"
    )
    date_order: DateOrder | None = option(
        None, "dates", "How to read 03/04/2025.", choices={"dmy": "Day first", "mdy": "Month first"}, form="reading"
    )
    encoding: str | None = option(
        None, "encoding", "The text encoding.", example="cp1250", automatic="automatic", form="reading"
    )
    drop: tuple[str, ...] = option((), "ignored columns", "Columns to leave out.", spelling.names, form=None)
    keep: tuple[str, ...] = option(
        (), "kept columns", "Columns to use although they look like IDs or free text.", spelling.names, form=None
    )
    categorical: tuple[str, ...] = option(
        (), "categorical columns", "Columns whose numbers are codes.", spelling.names, form=None
    )
    ordinal: tuple[str, ...] = option(
        (),
        "ordinal columns",
        "Text columns to split in their written order, and not on sets of levels.",
        spelling.names,
        example="size, grade, or all",
        automatic="none",
        form="reading",
    )
    group: str | None = option(
        None, "group column", "Rows that share its value are held out together.", spelling.text, form=None
    )
    time: str | None = option(None, "time column", "The latest rows are the test rows.", spelling.text, form=None)
    independent: bool = option(False, "independent rows", "Split rows at random, whatever ties them.", form=None)
    weight: str | None = option(
        None,
        "weight column",
        "How much each row counts, such as a survey weight or an exposure.",
        spelling.column_or_none,
        form=None,
    )


class Grid:
    """A list is an axis of the grid, and None leaves the choice to `sweeps.plan`. Names follow this order."""

    models: tuple[str, ...] = option(tuple(KINDS), "models", "The kinds of model to fit.", spelling.kinds, form=None)
    trees: Annotated[int, Interval(ge=1, le=MAX_TREES)] | Literal["auto"] | None = option(
        None,
        "trees",
        f"auto stops weak settings early, and gives the best enough: {FULL_TREES} to {MOST_AUTO_TREES:,}. "
        "A number grows every setting in full.",
        spelling.most_trees,
        automatic=f"auto; {FULL_TREES} for a given grid",
        form="main",
        needs="has_oob",
    )
    m: tuple[str, ...] | None = option(
        None,
        "features per split",
        "How many features, drawn at random, a split may choose from.",
        spelling.m_words,
        symbol="m",
        example="1, 2, 5..8, sqrt, p/3",
        automatic="up to 8 values",
        form="main",
        needs="draws_features",
        tag="m={}",
        turn=99,  # last, so that its curve passes through the run that is finally recommended
    )
    ccp_alpha: tuple[Annotated[float, Interval(ge=0)] | Literal["cv"], ...] | None = option(
        None,
        "pruning",
        "The price of a leaf: a higher one gives a smaller tree. cv cross-validates the single tree's.",
        spelling.fractions,
        symbol="ccp_alpha",
        example="0, 0.01, cv",
        automatic="automatic",
        needs="has_trees",
        tag=lambda run: {0: "", "cv": "pruned"}.get(run.ccp_alpha, f"alpha={run.ccp_alpha}"),
        turn=3,
        larger_is_simpler=True,
    )
    max_depth: tuple[Count | None, ...] = option(
        (Settings.max_depth,),
        "maximum depth",
        "The most splits above a leaf.",
        spelling.whole_numbers,
        example="3, 5..8, none",
        needs="has_trees",
        tag="depth={}",
        turn=1,
    )
    min_samples_leaf: tuple[Count, ...] | None = option(
        None,
        "leaf size",
        "The fewest rows in a leaf.",
        spelling.whole_numbers,
        example="1, 5, 20",
        automatic="searched with m, or else 1",
        needs="has_trees",
        tag="leaf={}",
        turn=2,
        larger_is_simpler=True,
    )
    criterion: tuple[Criterion, ...] | None = option(
        None,
        "criterion",
        "How a split is scored; squared_error in regression.",
        spelling.criteria,
        example="gini, entropy",
        automatic=Settings.criterion,
        task="classification",
        needs="has_trees",
        tag=lambda run: "entropy" if run.criterion == "entropy" else "",
        turn=5,
    )
    max_samples: tuple[Annotated[float, Interval(gt=0, le=1)], ...] | None = option(
        None,
        "sample share",
        "The share of rows drawn for a tree.",
        spelling.fractions,
        example="0.5, 1",
        automatic=f"1, or {PASTING_SHARE} without replacement",
        needs="has_oob",
        tag=lambda run: "" if run.max_samples == usual_share(run.replace) else f"samples={run.max_samples}",
        turn=4,
    )
    replace: bool = option(
        Settings.replace, "replacement", "A row may be drawn again.", needs="has_oob", tag="no-replace", turn=7
    )
    class_weight: Literal["balanced"] | None = option(
        Settings.class_weight,
        "class weight",
        "Give each class the same weight.",
        spelling.or_none,
        automatic="none",
        choices={"balanced": "Balanced"},
        task="classification",
        tag="{}",
        turn=6,
    )
    rounds: Annotated[int, Interval(ge=1, le=MAX_TREES)] | None = option(
        Settings.rounds,
        "boosting rounds",
        "The most rounds of boosting, which stops early if it can.",
        spelling.one_whole,
        automatic="automatic",
        needs="has_rounds",
        tag="rounds={}",
    )
    features: tuple[str, ...] = option((), "features", "Use only these columns.", spelling.names, form=None)
    repeats: Annotated[int, Interval(ge=1, le=MAX_REPEATS)] | None = option(
        None,
        "repeats",
        "Fits with different seeds.",
        spelling.one_whole,
        automatic=f"{REPEATS}; 1 to search a large table",
        form="main",
    )
    seed: Seed = option(42, "seed", "The seed of the trees.", spelling.one_whole)
    engine: Engine = option(Settings.engine, "engine", "What grows the trees.", choices=ENGINES, needs="has_trees")
    tree_engine: Engine | None = option(
        None, "engine of a single tree", "Another engine for single trees.", choices=ENGINES, automatic="the same"
    )


class Splitting:
    test_size: Annotated[float, Interval(ge=0, lt=1)] = option(
        0.2, "test share", "Rows kept out of training.", spelling.share, form="main"
    )
    split_seed: Seed = option(42, "split seed", "The seed of the split.", spelling.one_whole)
    stratify: bool = option(True, "stratify the split", "Keep the classes' shares.", task="classification")
    resplit: bool = option(False, "new split each repeat", "Draw other test rows for each repeat.")
    blind: bool = option(False, "blind", "No test result until you reveal it.")


class Measuring:
    positive: str | None = option(
        None,
        "positive class",
        "The class for precision, recall, F1 and AUC.",
        spelling.text,
        automatic="the mean over classes",
        form=None,
    )
    test_permutation: bool = option(False, "test permutation", "Also measure importance on the test rows.")


class Concluding:
    tolerance: Annotated[float, Interval(gt=0, lt=1)] | None = option(
        None,
        "tolerance",
        "The excess error at which trees are enough.",
        spelling.share,
        automatic="0.5% (points), or 1% of the MSE",
        form=None,
    )
    cost_ratio: Annotated[float, Interval(gt=0)] | None = option(
        None, "cost ratio", "What a false negative costs, in false positives. Chooses a threshold.", form=None
    )


class Naming:
    name: Name | None = option(None, "name", "The sweep's name.", automatic="the table's", form="main")
    experiment: Name | None = option(None, "experiment", "The MLflow experiment.", automatic="the table's", form=None)


SETTINGS = {name: each for name, each in PARAMETERS.items() if name in USUAL or name == "m"}
TUNABLE = tuple(sorted((name for name in SETTINGS if SETTINGS[name].turn), key=lambda name: SETTINGS[name].turn or 0))
# The options of other commands, and of the studies, as Python calls them.
_KEYWORDS = {"with": "with_columns"} | {
    name: name
    for names in (
        PARAMETERS,
        ("store", "jobs", "scheduler", "by", "top", "top_features", "threshold", "register"),
        ("columns", "statistic", "percentile", "resamples"),
    )
    for name in names
}


def with_keywords(message: str) -> str:
    """For a Python caller: `task='regression'` in place of --task regression."""

    def spell(option: str, word: str) -> str | None:
        if option not in _KEYWORDS:
            return f"`{option[3:]}=False`{word}" if option.removeprefix("no_") in PARAMETERS else None
        keyword, value = _KEYWORDS[option], word.strip()
        if option in PARAMETERS and value in (PARAMETERS[option].choices or ()):
            return f"`{keyword}={value!r}`"
        return f"`{keyword}={value}`" if re.match(r"['\d]|[A-Z]{3}", value) else f"`{keyword}`{word}"

    return spelling.respelled(message, spell)


def members(*groups: type) -> list[Parameter]:
    return [each for each in PARAMETERS.values() if each.group in groups]


def usual_share(replace: bool) -> float:
    return Settings.max_samples if replace else PASTING_SHARE


def m_for_fewer(m: int, features: int, kept: int) -> int:
    """A forest on fewer features keeps its share of them, but takes no fewer than √p."""
    return m if kept == features else max(math.isqrt(kept), round(m * kept / features))


def run_name(settings: Settings) -> str:
    """The model and each setting that is not the usual one, as in `forest m=5 depth=3`."""
    return " ".join(filter(None, [settings.model, *(each.tag_of(settings) for each in SETTINGS.values())]))


def as_options(settings: Settings) -> dict[str, Any]:
    """The options of a sweep whose grid is this one configuration."""
    taken = {name: getattr(settings, name) for name, each in SETTINGS.items() if each.applies_to(settings.kind)}
    return {"models": settings.model, "m": None} | taken
