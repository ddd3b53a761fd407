"""Read a server or a shared database through MLflow's search."""

from __future__ import annotations

import math
import time
from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING

from experiments.tracking import rows
from experiments.tracking.calls import row_of, search, search_experiments
from experiments.tracking.errors import StoreUnavailableError
from experiments.tracking.rows import Listing, Row

if TYPE_CHECKING:
    from experiments.tracking.connection import Connection

POLL_SECONDS = 1.0
IDLE_FACTOR = 4  # however large the store, polling takes at most a fifth of the time
FINISHED_RUN = f"tags.`{rows.KIND}` = 'run' AND attributes.status = 'FINISHED'"
FEW_SWEEPS = 20  # up to here a search for each sweep is cheaper than one over their whole experiments


class RemoteSource:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._listing = Listing()
        self._outage: str | None = None
        self._good_until = -math.inf

    def listing(self, *, fresh: bool) -> Listing:
        began = time.monotonic()
        if fresh or began > self._good_until:
            try:
                self._listing, self._outage = self._list() if self._connection.exists() else self._listing, None
            except StoreUnavailableError as error:
                self._outage = str(error)  # remembered, or every waiting reader would sit through the retries in turn
            ended = time.monotonic()
            self._good_until = ended + (
                POLL_SECONDS if self._outage else max(POLL_SECONDS, IDLE_FACTOR * (ended - began))
            )
        if self._outage:
            raise StoreUnavailableError(self._outage)
        return self._listing

    def children(self, parents: Sequence[Row]) -> list[Row]:
        with self._connection.api() as api:
            if len(parents) > FEW_SWEEPS:
                wanted = {parent.id for parent in parents}
                found = search(api, {parent.experiment_id for parent in parents}, FINISHED_RUN)
                return [row for row in found if row.tags.get(rows.SWEEP) in wanted]
            return [row for parent in parents for row in search(api, [parent.experiment_id], _runs_of(parent))]

    def parents_of(self, prefix: str) -> set[str]:
        with self._connection.api() as api:
            found = search(api, self._listing.experiments, f"{FINISHED_RUN} AND attributes.run_id LIKE '{prefix}%'")
        return {row.tags.get(rows.SWEEP, "") for row in found}

    def _list(self) -> Listing:
        """Runs have no time of last change, so ask for the few that were deleted or noted, and the newest."""
        with self._connection.api() as api:
            experiments = search_experiments(api)
            parents = search(api, experiments, f"tags.`{rows.FORMAT}` != ''")
            live = [parent for parent in parents if not parent.deleted]
            changed = search(api, {parent.experiment_id for parent in live}, FINISHED_RUN, only_deleted=True)
            changed += search(api, experiments, f"{FINISHED_RUN} AND tags.`{rows.NOTE}` != ''")
            for parent in live:
                if parent.status == "RUNNING":
                    newest = api.search_runs([parent.experiment_id], _runs_of(parent), 1, 1, ["end_time DESC"])
                    changed += map(row_of, newest)
        marks = defaultdict(set)
        for row in changed:
            marks[row.tags.get(rows.SWEEP, "")].add((row.id, row.deleted, row.tags.get(rows.NOTE)))
        stamps: dict[str, Hashable] = {sweep_id: frozenset(found) for sweep_id, found in marks.items()}
        return Listing(experiments, parents, stamps)


def _runs_of(parent: Row) -> str:
    return f"tags.`{rows.SWEEP}` = '{parent.id}' AND attributes.status = 'FINISHED'"
