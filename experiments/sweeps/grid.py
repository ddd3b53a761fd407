"""From a spec and a data set to the configurations that will be fitted."""

import itertools
import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

from experiments.data.dataset import Dataset
from experiments.data.limits import MAX_GRID
from experiments.data.names import find_columns
from experiments.errors import ForestlabError
from experiments.report import DataReport
from experiments.settings import Criterion, Model, Settings, Task
from experiments.sweeps import spelling
from experiments.sweeps.spec import ALL_MODELS, SweepSpec

PASTING_SHARE = 0.632  # the share of distinct rows in a bootstrap sample
MOST_DEFAULT_M = 8
LARGE_TABLE_CELLS = 1_000_000  # above this, the default grid has the four textbook values of m and no pruned tree

_CRITERIA: dict[Task, tuple[Criterion, ...]] = {"classification": ("gini", "entropy"), "regression": ("squared_error",)}


class JobSize(NamedTuple):
    runs: int
    fits: int
    trees: int


def plan(spec: SweepSpec, dataset: Dataset) -> list[Settings]:
    """Every configuration of the sweep: single trees, then bagging, then forests by rising m."""
    task, rows = dataset.report.task, dataset.report.rows
    p = len(feature_names(spec, dataset.report))
    criteria = _criteria(spec, task)
    if spec.class_weight and task == "regression":
        raise ForestlabError("--class-weight applies to classification only, and this target is read as a number.")

    alphas = spec.ccp_alpha or (0.0,)
    fixed_alphas = [alpha for alpha in alphas if alpha != "cv"] or [0.0]
    shares = spec.max_samples or (1.0 if spec.replace else PASTING_SHARE,)

    variants: list[tuple[Model, Sequence[int], Sequence[float | Literal["cv"]], Sequence[float]]] = [
        ("tree", [p], _tree_alphas(spec, rows, p), [1.0]),
        ("bagging", [p], fixed_alphas, shares),
        ("forest", _forest_m(spec, rows, p), fixed_alphas, shares),
    ]
    variants = [variant for variant in variants if variant[0] in spec.models]
    shared = (criteria, spec.max_depth, spec.min_samples_leaf)
    size = sum(math.prod(map(len, (*variant[1:], *shared))) for variant in variants)
    if size > MAX_GRID:
        raise ForestlabError(f"The grid has {size:,} configurations, and the limit is {MAX_GRID:,}. Shorten its lists.")
    return [
        Settings(
            model=model,
            engine=(spec.tree_engine or spec.engine) if model == "tree" else spec.engine,
            trees=1 if model == "tree" else spec.trees,
            m=m,
            criterion=criterion,
            max_depth=depth,
            min_samples_leaf=leaf,
            ccp_alpha=alpha,
            max_samples=share,
            replace=spec.replace or model == "tree",
            class_weight=spec.class_weight,
        )
        for model, ms, model_alphas, model_shares in variants
        for m, alpha, share, criterion, depth, leaf in itertools.product(ms, model_alphas, model_shares, *shared)
    ]


def job_size(spec: SweepSpec, dataset: Dataset) -> JobSize:
    grid = plan(spec, dataset)
    return JobSize(len(grid), len(grid) * spec.repeats, sum(settings.trees for settings in grid) * spec.repeats)


def feature_names(spec: SweepSpec, report: DataReport) -> tuple[str, ...]:
    """The features that the sweep uses, in the table's order however they were typed."""
    usable = [column.name for column in report.features]
    if not spec.features:
        return tuple(usable)
    columns = {column.name: column for column in report.columns}
    chosen = set(find_columns(spec.features, list(columns)))
    for name in sorted(chosen.difference(usable)):
        why = "it is the target" if columns[name].role == "target" else f"it was left out ({columns[name].reason})"
        raise ForestlabError(f"--features cannot use {name!r}: {why}.")
    return tuple(name for name in usable if name in chosen)


def default_m(p: int, *, with_p: bool, most: int = MOST_DEFAULT_M) -> list[int]:
    """1, √p, p/3 and 2p/3, and up to `most` values in all, added where the gaps are widest on a log scale."""
    values = {1, math.isqrt(p), max(1, p // 3), max(1, 2 * p // 3), p}
    while len(values) < min(p, most + (not with_p)):
        gaps = [(low, high) for low, high in itertools.pairwise(sorted(values)) if high - low > 1]
        low, high = max(gaps, key=lambda gap: gap[1] / gap[0])
        values.add(max(low + 1, round(math.sqrt(low * high))))
    return sorted(values if with_p else values - {p})


def run_name(settings: Settings) -> str:
    """The model and each setting that is not the usual one, as in `forest m=5 depth=3`."""
    usual_share = 1.0 if settings.replace else PASTING_SHARE
    parts = (
        (f"m={settings.m}", settings.model == "forest"),
        ("pruned", settings.ccp_alpha == "cv"),
        (f"alpha={settings.ccp_alpha}", settings.ccp_alpha not in (0, "cv")),
        (f"depth={settings.max_depth}", settings.max_depth is not None),
        (f"leaf={settings.min_samples_leaf}", settings.min_samples_leaf != 1),
        ("entropy", settings.criterion == "entropy"),
        (f"samples={settings.max_samples}", settings.max_samples != usual_share),
        ("no-replace", not settings.replace),
        ("balanced", settings.class_weight is not None),
    )
    return " ".join([settings.model, *(text for text, unusual in parts if unusual)])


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
    default_grid = spec.m is None and set(spec.models) == set(ALL_MODELS)
    return [0.0, "cv"] if default_grid and rows * p <= LARGE_TABLE_CELLS else [0.0]


def _forest_m(spec: SweepSpec, rows: int, p: int) -> list[int]:
    """A forest with m = p is bagging, so it is left out when bagging is in the sweep."""
    with_p = "bagging" not in spec.models
    if spec.m is None:
        return default_m(p, with_p=with_p, most=MOST_DEFAULT_M if rows * p <= LARGE_TABLE_CELLS else 0)
    try:
        values = {m for word in spec.m for m in spelling.m_values(word, p)}
    except ValueError as error:
        raise ForestlabError(f"--m: {error}.") from None
    if max(values) > p:
        raise ForestlabError(f"--m {max(values)} is more than the number of features, {p}. Use values from 1 to {p}.")
    return sorted(values if with_p else values - {p})
