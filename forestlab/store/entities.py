"""MLflow's runs and experiments as plain records, and the tags that make some of them ours."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field


class Tag:
    PREFIX = "forestlab."
    FORMAT = PREFIX + "format"
    KIND = PREFIX + "kind"  # sweep, study, run, or one of JOBS
    SWEEP = PREFIX + "sweep"  # on a child run: its parent's id
    SETTINGS = PREFIX + "settings"
    POSITION = PREFIX + "position"
    TABLES = PREFIX + "tables"
    CHECKSUM = PREFIX + "checksum."  # followed by a file's name; format 1 has none
    FINGERPRINT = PREFIX + "fingerprint"
    WRITER = PREFIX + "writer"
    HEARTBEAT = PREFIX + "heartbeat"
    ERROR = PREFIX + "error"
    IDENTICAL = PREFIX + "identical"
    DIFFERENCES = PREFIX + "differences"
    SUMMARY = PREFIX + "summary"
    SPARED = PREFIX + "spared"  # on a sweep that we deleted: the positions of its runs that were deleted before
    FOLLOWED = PREFIX + "followed"  # on a refit on all rows that we deleted along with its source
    PORTABLE = PREFIX + "portable"  # on an experiment whose files move with the database
    OURS = PREFIX + "created"  # on an experiment that forestlab created
    NOTE = "mlflow.note.content"
    PARENT = "mlflow.parentRunId"
    USER = "mlflow.user"


@dataclass(slots=True)
class Row:
    """An MLflow run. Times are in milliseconds."""

    id: str
    experiment_id: str
    name: str
    status: str
    start: int
    end: int | None
    deleted: bool
    artifact_uri: str
    tags: dict[str, str] = field(default_factory=dict)
    params: dict[str, str] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)


def deleted_along(parent: Row, children: Iterable[Row]) -> list[Row]:
    """The finished runs that were deleted with this sweep, and not before it."""
    if not (spared := parent.tags.get(Tag.SPARED)):
        return []
    positions = set(spared.split(","))
    return [row for row in children if row.status == "FINISHED" and row.tags.get(Tag.POSITION) not in positions]


def left_behind(parent: Row, children: Iterable[Row]) -> list[Row]:
    """The MLflow UI restores a sweep without its runs. They count as restored, unless someone chose among them."""
    along = [] if parent.deleted else deleted_along(parent, children)
    return along if all(row.deleted for row in along) else []


@dataclass(frozen=True)
class Experiment:
    id: str
    name: str
    artifact_uri: str
    deleted: bool


@dataclass(frozen=True)
class Listing:
    """All that a store holds above the level of single runs."""

    experiments: dict[str, Experiment] = field(default_factory=dict)
    parents: list[Row] = field(default_factory=list)
    stamps: dict[str, Hashable] = field(default_factory=dict)  # by sweep; changes when its finished runs do
    thinned: set[str] = field(default_factory=set)  # the sweeps of which a finished run is deleted
