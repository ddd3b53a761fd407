"""Sweeps and runs as the store hands them out. Their large parts load on first use."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel, field_validator

from forestlab.kinds import EXTRA_TREES, Kind
from forestlab.parameters import FULL_TREES, Settings, Task
from forestlab.profile import DataProfile

if TYPE_CHECKING:
    import pandas as pd

    from forestlab.data.dataset import Dataset
    from forestlab.store.location import Location

FORMAT_VERSION = 2
ALL_ROWS = ", all rows"  # ends the name of a refit on every row
# The metrics of a run that was stopped early: the held-out loss to expect in full, and its p against the leader.
PROJECTED_LOSS, RACE_P = "projected_loss", "race_p"

JOBS = {"needed": "needed features", "effects": "effects"}  # each kind of job on a sweep, and what it measures

Status = Literal["running", "finished", "failed", "interrupted"]


class SweepDetails(BaseModel):
    """All that a rerun needs besides the data snapshot."""

    spec: dict[str, Any]
    report: DataProfile
    features: tuple[str, ...]  # those that the sweep used
    positive: str | None = None  # None: precision, recall, F1 and AUC are averaged over classes
    n_train: int
    n_test: int
    resplit: bool = False
    train_mean: float | None = None  # the baseline guess in regression
    train_majority: str | None = None  # the baseline guess in classification
    tested_on: str = "more rows like these"  # what the test rows stand for, such as "new patients"
    last_time: float | None = None  # that of the latest training row, in a sweep along time
    versions: dict[str, str] = {}
    estimator: dict[str, Any] | None = None  # how to refit an analyst's own model, if the sweep tracks one

    @field_validator("report", mode="before")
    @classmethod
    def _upgrade(cls, report: Any) -> Any:
        return {"legacy": True} | report if isinstance(report, dict) else report

    @property
    def cost_ratio(self) -> float | None:
        """The one that `predict` and `export` go by."""
        return self.spec.get("cost_ratio")

    @property
    def split_text(self) -> str:
        """How rows are held out, in a few words. Empty for a plain split."""
        validation = self.report.validation
        if validation.kind == "rows":
            return "copies together" if validation.copies else ""
        return f"{'by' if validation.kind == 'groups' else 'along'} {validation.column}"


@dataclass(frozen=True, kw_only=True, eq=False)
class Sweep:
    """A parent run: a sweep, a study's own tables, or a job's on a sweep (`kind` says which)."""

    sweep_id: str
    experiment_id: str
    experiment: str
    name: str
    kind: Literal["sweep", "study", "needed", "effects"] = "sweep"
    format: int = FORMAT_VERSION  # the version of the store's format that it was written in
    status: Status
    started: datetime
    ended: datetime | None = None
    data_name: str = ""
    target: str = ""
    task: Task | None = None
    fingerprint: str = ""  # the data snapshot's content hash
    split_key: str = ""  # equal exactly when two sweeps train and test on the same rows with the same targets
    split: str = ""  # `split_text`, so that a list of sweeps need not load their details
    weight: str = ""  # the column that weighs its rows
    blind: bool = False
    planned_runs: int = 0
    study: str | None = None
    rerun_of: str | None = None  # a sweep's or a run's id
    rerun_kind: Literal["repeat", "variation", "reveal", "top_features"] | None = None
    all_rows_of: str | None = None  # the run whose settings it fits on every row; its repeats say so too
    identical: bool | None = None
    differences: tuple[str, ...] = ()
    summary: tuple[str, ...] = ()  # the conclusions in sentences, as they stood when it finished
    needed: Sweep | None = field(default=None, repr=False)  # the newest finished job on its needed features
    effect_jobs: tuple[Sweep, ...] = field(default=(), repr=False)  # the finished jobs on its effects, oldest first
    error: str | None = None
    note: str = ""
    deleted: bool = False
    params: Mapping[str, str] = field(default_factory=dict)
    metrics: Mapping[str, float] = field(default_factory=dict)
    tables: tuple[str, ...] = ()  # the names that `table` takes
    # A sentence for each tag that cannot be read and, once its runs are loaded, for each such run.
    damage: dict[str, str] = field(default_factory=dict)
    location: Location | None = field(default=None, repr=False)  # of the store that it was read from
    load_details: Callable[[], SweepDetails] = field(repr=False)
    table: Callable[[str], pd.DataFrame] = field(repr=False)
    load_data: Callable[[Sweep], Dataset] | None = field(default=None, repr=False)

    @property
    def id(self) -> str:
        return self.sweep_id

    @cached_property
    def details(self) -> SweepDetails:
        return self.load_details()

    @property
    def profile(self) -> DataProfile:
        return self.details.report

    def reveals(self, blind: Sweep) -> bool:
        return self.rerun_kind == "reveal" and self.rerun_of == blind.sweep_id

    @property
    def job_on(self) -> str | None:
        """The ID of the sweep that this is a job on. None if it is no job."""
        return self.params.get("sweep_id", "") if self.kind in JOBS else None

    @property
    def jobs(self) -> list[Sweep]:
        """The finished jobs whose tables add to its own."""
        return [*filter(None, [self.needed]), *self.effect_jobs]


@dataclass(frozen=True, kw_only=True)
class Side:
    """A sweep's place among those that it is compared with."""

    label: str  # what sets it apart, such as "without Sex"
    pool: str  # the label that it shares with sweeps that differ from it only in their grids; these are tuned as one
    subject: str  # what it predicts, if others predict something else
    place: int
    traits: tuple[tuple[str, str], ...]  # a title and its own value, for all that differs within its subject
    changes: tuple[str, ...]  # the titles in which it differs from the first sweep of its subject


@dataclass(frozen=True, kw_only=True, eq=False)
class Run:
    """One finished configuration, with its repeats inside. `metrics` are means, with `_sd` beside them."""

    run_id: str
    sweep: Sweep = field(repr=False)
    name: str
    settings: Settings
    repeats: int
    position: int = 0  # in the sweep's grid
    metrics: Mapping[str, float] = field(repr=False)
    note: str = ""
    deleted: bool = False
    tables: tuple[str, ...] = ()  # the names that `table` takes
    table: Callable[[str], pd.DataFrame] = field(repr=False)
    side: Side | None = field(default=None, repr=False)  # in a comparison of several sweeps

    @property
    def id(self) -> str:
        return self.run_id

    @property
    def pool(self) -> str:
        return self.side.pool if self.side else ""

    @property
    def stopped_early(self) -> bool:
        """Its errors are those of its few trees, and say little of its settings."""
        return RACE_P in self.metrics

    @property
    def planned_trees(self) -> int:
        """The size at which it is set against its sweep's other runs, which `--trees auto` may undercut or pass."""
        raced = self.kind.has_oob and self.sweep.details.spec.get("trees") == "auto"
        return FULL_TREES if raced else self.settings.trees

    @property
    def kind(self) -> Kind:
        """That of its settings, unless it tracks a model for which a sweep has no kind."""
        tracked = self.settings.engine == "sklearn" and self.sweep.planned_runs == 1 and self.sweep.details.estimator
        return EXTRA_TREES if tracked and tracked["class"].startswith("ExtraTrees") else self.settings.kind


def sweep_of(item: Sweep | Run) -> Sweep:
    return item if isinstance(item, Sweep) else item.sweep


@dataclass(frozen=True, kw_only=True)
class RunResult:
    """A configuration's results on their way to the store."""

    name: str
    settings: Settings
    repeats: int
    metrics: dict[str, float]
    tables: dict[str, pd.DataFrame]
