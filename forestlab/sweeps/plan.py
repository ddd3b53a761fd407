"""From a spec and a data set to a plan that has passed every check: the configurations to fit. Nothing here writes."""

import itertools
import math
import platform
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from forestlab import spelling
from forestlab.data.dataset import Dataset
from forestlab.data.splitting import tested_on
from forestlab.errors import ForestlabError
from forestlab.kinds import Kind
from forestlab.names import fold
from forestlab.parameters import FULL_TREES, SETTINGS, Criterion, Settings, Task, usual_share
from forestlab.profile import DataProfile
from forestlab.records import SweepDetails
from forestlab.spelling import MAX_GRID
from forestlab.sweeps.inputs import SweepInputs, feature_names
from forestlab.sweeps.spec import SweepSpec
from forestlab.weights import at, mean
from forestlab.wording import listed

MOST_DEFAULT_M, MOST_SEARCHED_M = 8, 5
SEARCHED_LEAVES = (1, 5, 20)
FEWEST_LEAVES = 50  # a leaf size is searched if the rows would fill this many
LARGE_TABLE_CELLS = 1_000_000  # above this, the default grid has the four textbook values of m and no pruned tree
_CRITERIA: dict[Task, tuple[Criterion, ...]] = {"classification": ("gini", "entropy"), "regression": ("squared_error",)}
LIBRARIES = ("forestlab", "numpy", "numba", "scikit-learn", "scipy", "pandas", "mlflow")


class SweepSize(NamedTuple):
    runs: int
    fits: int
    trees: int | None  # None if the sweep decides as it goes


def make_grid(spec: SweepSpec, dataset: Dataset) -> list[Settings]:
    """Every configuration of the sweep, kind after kind: single trees, then bagging, forests by rising m, rivals."""
    if spec.class_weight and dataset.profile.task == "regression":
        raise ForestlabError("--class-weight applies to classification only, and this target is read as a number.")
    axes = {kind.name: _axes(kind, spec, dataset.profile) for kind in spec.kinds}
    size = sum(math.prod(map(len, own.values())) for own in axes.values())
    if size > MAX_GRID:
        raise ForestlabError(f"The grid has {size:,} configurations, and the limit is {MAX_GRID:,}. Shorten its lists.")
    return [
        Settings(model=model, **dict(zip(own, values, strict=True)))
        for model, own in axes.items()
        for values in itertools.product(*own.values())
    ]


def _axes(kind: Kind, spec: SweepSpec, profile: DataProfile) -> dict[str, Sequence[Any]]:
    """The values of each setting that the kind takes. Their order fixes the runs' positions, which are stored."""
    rows, p = profile.rows, len(feature_names(spec, profile))
    alphas: list[Any] = [alpha for alpha in spec.ccp_alpha or () if alpha != "cv"] or [Settings.ccp_alpha]
    leaves = [leaf for leaf in SEARCHED_LEAVES if leaf == 1 or rows >= FEWEST_LEAVES * leaf]
    axes: dict[str, Sequence[Any]] = {
        "trees": [spec.trees if isinstance(spec.trees, int) else FULL_TREES],
        "m": _forest_m(spec, rows, p) if kind.draws_features else [p],
        "ccp_alpha": _tree_alphas(spec, rows, p) if kind.is_one_tree else alphas,
        "max_samples": spec.max_samples or [usual_share(spec.replace)],
        "criterion": _criteria(spec, profile.task),
        "engine": [spec.tree_engine or spec.engine if kind.is_one_tree else spec.engine],
    }
    if spec.min_samples_leaf is None:
        axes["min_samples_leaf"] = leaves if _searches(spec) and kind.has_oob else [Settings.min_samples_leaf]
    for name, parameter in SETTINGS.items():
        axes.setdefault(name, getattr(spec, name) if parameter.is_list else [getattr(spec, name)])
    return {name: values for name, values in axes.items() if name == "m" or SETTINGS[name].applies_to(kind)}


def _searches(spec: SweepSpec) -> bool:
    return spec.trees in (None, "auto") and not spec.gives_grid and any(kind.draws_features for kind in spec.kinds)


def sweep_size(plan: "Plan") -> SweepSize:
    fits = plan.planned_fits()
    trees = sum(fit.settings.trees for fit in fits if fit.settings.kind.has_trees)
    return SweepSize(len(plan.grid), len(fits), None if plan.raced else trees)


def default_m(p: int, *, with_p: bool, most: int = MOST_DEFAULT_M) -> list[int]:
    """1, √p, p/3 and 2p/3, and up to `most` values in all, added where the gaps are widest on a log scale."""
    values = {1, math.isqrt(p), max(1, p // 3), max(1, 2 * p // 3), p}
    while len(values) < min(p, most + (not with_p)):
        gaps = [(low, high) for low, high in itertools.pairwise(sorted(values)) if high - low > 1]
        low, high = max(gaps, key=lambda gap: gap[1] / gap[0])
        values.add(max(low + 1, round(math.sqrt(low * high))))
    return sorted(values if with_p else values - {p})


def _criteria(spec: SweepSpec, task: Task) -> tuple[Criterion, ...]:
    allowed = _CRITERIA[task]
    for criterion in spec.criterion or ():
        if criterion not in allowed:
            raise ForestlabError(f"--criterion {criterion} does not apply to {task}. Use {' or '.join(allowed)}.")
    return spec.criterion or allowed[:1]


def _tree_alphas(spec: SweepSpec, rows: int, p: int) -> Sequence[float | Literal["cv"]]:
    """A full tree is a weak rival, so the default grid adds a pruned one where that is cheap."""
    if spec.ccp_alpha:
        return spec.ccp_alpha
    default_grid = spec.m is None and {"tree", "bagging", "forest"} <= set(spec.models)
    return [0.0, "cv"] if default_grid and rows * p <= LARGE_TABLE_CELLS else [0.0]


def _forest_m(spec: SweepSpec, rows: int, p: int) -> list[int]:
    """A forest with m = p is bagging, so it is left out when bagging is in the sweep."""
    with_p = all(kind.draws_features for kind in spec.kinds if kind.has_oob)
    if spec.m is None:
        most = MOST_SEARCHED_M if _searches(spec) else MOST_DEFAULT_M
        return default_m(p, with_p=with_p, most=most if rows * p <= LARGE_TABLE_CELLS else 0)
    try:
        values = {m for word in spec.m for m in spelling.m_values(word, p)}
    except ValueError as error:
        raise ForestlabError(f"--m: {error}.") from None
    if max(values) > p:
        raise ForestlabError(f"--m {max(values)} is more than the number of features, {p}. Use values from 1 to {p}.")
    return sorted(values if with_p else values - {p})


class PlannedFit(NamedTuple):
    """One fit: a repeat of the configuration at `position` in the grid."""

    position: int
    settings: Settings
    repeat: int
    early: bool = False  # a short round of a race, which needs the loss to expect from more trees
    importances: bool = True


@dataclass(frozen=True, eq=False)
class Plan:
    inputs: SweepInputs
    grid: list[Settings]

    @property
    def raced(self) -> dict[int, Settings]:
        """By position, the configurations whose number of trees `sweeps.race` decides."""
        is_race = self.inputs.spec.trees == "auto"
        return {position: settings for position, settings in enumerate(self.grid) if is_race and settings.kind.has_oob}

    def planned_fits(self, without: Collection[int] = ()) -> list[PlannedFit]:
        """Native ones come first, as they can run while scikit-learn is being imported."""
        todo = [(position, settings) for position, settings in enumerate(self.grid) if position not in without]
        todo.sort(key=lambda entry: (entry[1].engine != "native", entry[1].kind.is_one_tree, entry[1].kind.is_simple))
        repeats = self.inputs.spec.repeats_of
        return [PlannedFit(*entry, repeat) for entry in todo for repeat in range(repeats(entry[1].kind))]

    def details(self) -> SweepDetails:
        inputs, profile = self.inputs, self.inputs.profile
        train, test = inputs.first_split
        y, target, times = inputs.dataset.y[train], profile.target_column, inputs.dataset.time_order
        weights = at(inputs.weights, train)
        # A store may be shared, and a folder's name says things about this machine that a rerun does not need.
        files = {key: Path(path).name for key in ("data", "test_file") if (path := getattr(inputs.spec, key))}
        return SweepDetails(
            spec=inputs.spec.model_dump(mode="json") | files,
            report=profile,
            features=inputs.features,
            positive=inputs.spec.positive,
            n_train=len(train),
            n_test=len(test),
            resplit=inputs.spec.resplit,
            train_mean=None if profile.classes else float(mean(y, weights) * target.scale + target.offset),
            train_majority=profile.classes[np.bincount(y.astype(np.intp), weights).argmax()]
            if profile.classes
            else None,
            tested_on=tested_on(inputs.dataset, inputs.first_split),
            last_time=None if times is None else float(times[train].max()),
            versions=versions(),
        )


def prepare(spec: SweepSpec, dataset: Dataset) -> Plan:
    """Check a spec against its data, and settle the names that it gives loosely."""
    profile = dataset.profile
    spec = spec.changed(target=profile.target, positive=_positive(spec, profile))
    if spec.cost_ratio is not None and len(profile.classes) != 2:
        raise ForestlabError("--cost-ratio weighs a miss against a false alarm, so it needs a target with two classes.")
    if spec.resplit and profile.validation.kind == "time":
        raise ForestlabError(
            f"--resplit draws other test rows, and along {profile.validation.column!r} they can only be the latest. "
            "Leave it out, or give --independent if the rows' order does not matter."
        )
    spec = spec.changed(trees=spec.trees or (FULL_TREES if spec.gives_grid else "auto"))
    inputs = SweepInputs(spec, dataset)
    once = spec.trees == "auto" and inputs.is_large and not spec.resplit
    inputs.spec = spec = spec.changed(repeats=spec.repeats or (1 if once else spec.most_repeats))
    if spec.test_permutation and not len(inputs.first_split.test):
        raise ForestlabError("--test-permutation needs test rows. Give --test-size above 0, or a --test-file.")
    return Plan(inputs, make_grid(spec, dataset))


def versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {library: version(library) for library in LIBRARIES}


def _positive(spec: SweepSpec, profile: DataProfile) -> str | None:
    if spec.positive is None or spec.positive in profile.classes:
        return spec.positive
    if not profile.classes:
        raise ForestlabError(
            f"--positive names a class, and {profile.target!r} is read as a number. Add --task classification if it "
            "holds classes."
        )
    alike = [
        label for label in profile.classes if fold(label) in (fold(spec.positive), spec.positive.removesuffix(".0"))
    ]
    if len(alike) != 1:
        raise ForestlabError(f"--positive {spec.positive!r} is not a class. The classes are {listed(profile.classes)}.")
    return alike[0]
