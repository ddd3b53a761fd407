"""The store's sweeps and runs in memory, read again only where they changed."""

from __future__ import annotations

import math
import threading
import time
import uuid
from collections import OrderedDict, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

from forestlab.errors import ForestlabError, StoreUnavailableError
from forestlab.records import Run, Sweep
from forestlab.store import conversion
from forestlab.store.artifacts import RunFiles
from forestlab.store.entities import Experiment, Listing, Row, Tag, left_behind
from forestlab.store.liveness import is_alive
from forestlab.store.mlflow_internals import SqliteSource
from forestlab.store.tracking import Connection, every, experiment_of, row_of, search

POLL_SECONDS = 1.0
IDLE_FACTOR = 4  # however large the store, polling takes at most a fifth of the time
FINISHED_RUN = f"tags.`{Tag.KIND}` = 'run' AND attributes.status = 'FINISHED'"
FEW_SWEEPS = 20  # up to here a search for each sweep is cheaper than one over their whole experiments
KEPT_RUNS = 50_000
WATCHED_SWEEPS = 5


class RemoteSource:
    """Reads a server or a shared database through MLflow's client. SqliteSource has the same three methods."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._listing = Listing()
        self._outage: str | None = None
        self._good_until = -math.inf

    def listing(self, *, fresh: bool) -> Listing:
        """The same object as last time if nothing is known to have changed. `fresh` forbids a slightly old answer."""
        began = time.monotonic()
        if fresh or began > self._good_until:
            try:
                self._listing, self._outage = self._list() if self._connection.exists() else self._listing, None
            except StoreUnavailableError as error:
                self._outage = str(error)  # remembered, or every waiting reader would sit through the retries in turn
            self._good_until = time.monotonic() + POLL_SECONDS if self._outage else _rest_after(began)
        if self._outage:
            raise StoreUnavailableError(self._outage)
        return self._listing

    def children(self, parents: Sequence[Row]) -> list[Row]:
        """The finished runs of these sweeps, deleted ones included."""
        with self._connection.api() as client:
            if len(parents) > FEW_SWEEPS:
                wanted = {parent.id for parent in parents}
                found = search(client, {parent.experiment_id for parent in parents}, FINISHED_RUN)
                return [row for row in found if row.tags.get(Tag.SWEEP) in wanted]
            return [row for parent in parents for row in search(client, [parent.experiment_id], _runs_of(parent))]

    def parents_of(self, prefix: str) -> set[str]:
        """The sweeps that hold a finished run whose id begins with `prefix`."""
        with self._connection.api() as client:
            found = search(client, self._listing.experiments, f"{FINISHED_RUN} AND attributes.run_id LIKE '{prefix}%'")
        return {row.tags.get(Tag.SWEEP, "") for row in found}

    def _list(self) -> Listing:
        """Runs have no time of last change, so ask for the few that were deleted or noted, and the newest."""
        with self._connection.api() as client:
            from mlflow.entities import ViewType

            every_experiment = map(experiment_of, every(client.search_experiments, ViewType.ALL))
            experiments = {experiment.id: experiment for experiment in every_experiment}
            parents = search(client, experiments, f"tags.`{Tag.FORMAT}` != ''")
            live = [parent for parent in parents if not parent.deleted]
            changed = search(client, {parent.experiment_id for parent in live}, FINISHED_RUN, only_deleted=True)
            changed += search(client, experiments, f"{FINISHED_RUN} AND tags.`{Tag.NOTE}` != ''")
            for parent in live:
                if parent.status == "RUNNING":
                    newest = client.search_runs([parent.experiment_id], _runs_of(parent), 1, 1, ["end_time DESC"])
                    changed += map(row_of, newest)
        marks = defaultdict(set)
        for row in changed:
            marks[row.tags.get(Tag.SWEEP, "")].add((row.id, row.deleted, row.tags.get(Tag.NOTE)))
        stamps: dict[str, Hashable] = {sweep_id: frozenset(found) for sweep_id, found in marks.items()}
        return Listing(experiments, parents, stamps, {row.tags.get(Tag.SWEEP, "") for row in changed if row.deleted})


def _rest_after(began: float, times: int = 1) -> float:
    """When to ask again, after a request that has just ended."""
    ended = time.monotonic()
    return ended + times * max(POLL_SECONDS, IDLE_FACTOR * (ended - began))


def _runs_of(parent: Row) -> str:
    return f"tags.`{Tag.SWEEP}` = '{parent.id}' AND attributes.status = 'FINISHED'"


@dataclass(frozen=True)
class Entry:
    """A sweep and what it was made from. While they stay the same, so does the Sweep object with its details."""

    row: Row
    experiment: Experiment
    alive: bool
    stamp: Hashable
    sweep: Sweep


class Catalog:
    def __init__(self, connection: Connection, tables: RunFiles) -> None:
        self._location, self._tables = connection.location, tables
        self._source = SqliteSource(self._location.database) if self._location.database else RemoteSource(connection)
        self._lock = threading.RLock()
        self.forget()

    def forget(self) -> None:
        with self._lock:
            self._listing = Listing()
            self._entries: dict[str, Entry] = {}
            self._running: list[Row] = []
            self._alive: set[str] = set()
            self._runs: OrderedDict[str, list[Run]] = OrderedDict()
            self._stale = True
            self._names_good_until = -math.inf
            self.revision = uuid.uuid4().hex

    def expire(self) -> None:
        """We wrote something, so the next read must not be answered from a recent poll."""
        self._stale = True

    def entries(self) -> dict[str, Entry]:
        """By sweep id, newest first."""
        with self._lock:
            fresh, self._stale = self._stale, False
            listing = self._source.listing(fresh=fresh)
            running = self._running if listing is self._listing else _running(listing)
            alive = {row.id for row in running if is_alive(self._location, row)}
            if any(row.id not in alive and not self._known_dead(row) for row in running):
                # Its writer may have finished and let go of the lock after the listing was read.
                listing = self._source.listing(fresh=True)
                probed = {(row.id, row.tags.get(Tag.WRITER)) for row in running}
                running = _running(listing)
                alive |= {row.id for row in running if (row.id, row.tags.get(Tag.WRITER)) not in probed}
            if listing is not self._listing or alive != self._alive:
                self._adopt(listing, alive)
                self._listing, self._running, self._alive = listing, running, alive
            return self._entries

    def entry(self, sweep_id: str) -> Entry:
        if sweep_id not in self.entries():
            self.expire()
        if (entry := self.entries().get(sweep_id)) is None:
            raise self._unknown(sweep_id)
        return entry

    def runs(self, sweep_ids: Sequence[str]) -> list[Run]:
        with self._lock:
            entries = self.entries()
            wanted = [sweep_id for sweep_id in dict.fromkeys(sweep_ids) if sweep_id in entries]
            if missing := [entries[sweep_id] for sweep_id in wanted if sweep_id not in self._runs]:
                self._load(missing)
            for sweep_id in wanted:
                self._runs.move_to_end(sweep_id)
            found = [run for sweep_id in wanted for run in self._runs[sweep_id]]
            if missing:
                self._trim()
            return found

    def partial(self) -> set[str]:
        with self._lock:
            unfinished = {key for key, entry in self.entries().items() if entry.sweep.status != "finished"}
            return unfinished | self._listing.thinned

    def follow_renames(self) -> None:
        """No search finds the runs that were renamed, so those of the sweeps that were used last are read again."""
        with self._lock:
            entries, began = self.entries(), time.monotonic()
            if self._location.database or began < self._names_good_until:  # a folder's stamps hold the names
                return
            watched = list(self._runs)[-WATCHED_SWEEPS:]
            rows = self._source.children([entries[key].row for key in watched]) if watched else []
            names = {row.id: row.name for row in rows}
            for key in watched:
                if any(names.get(run.run_id) != run.name for run in self._runs[key]):
                    del self._runs[key]
                    self.revision = uuid.uuid4().hex
            self._names_good_until = _rest_after(began, times=4)

    def find(self, prefix: str) -> Sweep | Run:
        prefix = prefix.strip().lower()
        if not (prefix.isascii() and prefix.isalnum()):  # it goes into a search filter
            raise self._unknown(prefix)
        with self._lock:
            if entry := self.entries().get(prefix):
                return entry.sweep
            found = self._matches(prefix)
            if not found:
                self.expire()
                found = self._matches(prefix)
        found = [item for item in found if not item.deleted] or found
        if not found:
            raise self._unknown(prefix)
        if len(found) > 1:
            ids = ", ".join(item.id[:12] for item in found[:5])
            more = ", ..." if len(found) > 5 else ""
            raise ForestlabError(f"The ID {prefix!r} is ambiguous: it begins {ids}{more}. Give more of it.")
        return found[0]

    def _matches(self, prefix: str) -> list[Sweep | Run]:
        entries = self.entries()
        found: list[Sweep | Run] = [entry.sweep for key, entry in entries.items() if key.startswith(prefix)]
        if entries:
            found += [run for run in self.runs(list(self._source.parents_of(prefix))) if run.run_id.startswith(prefix)]
        return found

    def _unknown(self, prefix: str) -> ForestlabError:
        return ForestlabError(
            f"The store {self._location.shown} has no sweep or run with the ID {prefix!r}. `forestlab runs` lists them."
        )

    def _known_dead(self, row: Row) -> bool:
        entry = self._entries.get(row.id)
        return entry is not None and not entry.alive and entry.row.tags.get(Tag.WRITER) == row.tags.get(Tag.WRITER)

    def _adopt(self, listing: Listing, alive: set[str]) -> None:
        entries = {}
        for row in sorted(listing.parents, key=lambda row: (row.start, row.id), reverse=True):
            conversion.check_format(row, self._location.shown)
            if row.experiment_id not in listing.experiments:
                continue
            if Tag.HEARTBEAT in row.tags:  # a heartbeat is no news
                row = replace(row, tags={key: value for key, value in row.tags.items() if key != Tag.HEARTBEAT})
            experiment, lives = listing.experiments[row.experiment_id], row.id in alive and row.status == "RUNNING"
            stamp, old = listing.stamps.get(row.id), self._entries.get(row.id)
            if old and (old.row, old.experiment, old.alive) == (row, experiment, lives):
                entries[row.id] = old if old.stamp == stamp else replace(old, stamp=stamp)
                continue
            sweep = conversion.sweep_of(row, experiment, self._tables, alive=lives)
            entries[row.id] = Entry(row, experiment, lives, stamp, sweep)
        _attach_jobs(entries)
        changed = [key for key in entries.keys() | self._entries if entries.get(key) is not self._entries.get(key)]
        for sweep_id in changed:
            self._runs.pop(sweep_id, None)
        if changed:
            self._entries, self.revision = entries, uuid.uuid4().hex

    def _load(self, entries: list[Entry]) -> None:
        children = defaultdict(list)
        for row in self._source.children([entry.row for entry in entries]):
            children[row.tags[Tag.SWEEP]].append(row)
        for entry in entries:
            for row in left_behind(entry.row, children[entry.row.id]):
                row.deleted = False
            # Two machines can both believe that a sweep is theirs; each place in the grid still counts once.
            by_position: dict[int, Run] = {}
            for row in sorted(children[entry.row.id], key=lambda row: (row.deleted, row.start)):
                entry.sweep.damage.pop(row.id, None)
                try:
                    run = conversion.run_of(row, entry.sweep, self._tables)
                except (KeyError, TypeError, ValueError) as error:
                    if not row.deleted:
                        entry.sweep.damage[row.id] = (
                            f"The run {row.name} ({row.id[:8]}) cannot be read, and is left out: {error}. "
                            "If a newer forestlab wrote it, upgrade. Else mend its tags or delete it in the MLflow UI."
                        )
                else:
                    by_position.setdefault(run.position, run)
            self._runs[entry.row.id] = [by_position[position] for position in sorted(by_position)]

    def _trim(self) -> None:
        total = sum(map(len, self._runs.values()))
        while total > KEPT_RUNS:
            total -= len(self._runs.popitem(last=False)[1])


def _attach_jobs(entries: dict[str, Entry]) -> None:
    """Give each sweep its finished jobs: the newest on its needed features, and all on its effects."""
    jobs: dict[tuple[str, str], list[Sweep]] = defaultdict(list)
    for job in (entry.sweep for entry in reversed(entries.values())):
        if job.job_on and job.status == "finished" and not job.deleted:
            jobs[job.job_on, job.kind].append(job)
    for key, entry in entries.items():
        needed, effects = next(reversed(jobs.get((key, "needed"), ())), None), tuple(jobs.get((key, "effects"), ()))
        if (entry.sweep.needed, entry.sweep.effect_jobs) != (needed, effects):
            entries[key] = replace(entry, sweep=replace(entry.sweep, needed=needed, effect_jobs=effects))


def _running(listing: Listing) -> list[Row]:
    return [row for row in listing.parents if row.status == "RUNNING"]
