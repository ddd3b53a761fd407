"""The tables that belong to a sweep as a whole, and follow from its runs."""

from collections.abc import Sequence
from operator import attrgetter

from forestlab.forest import Grower
from forestlab.records import Run
from forestlab.sweeps.cross_validation import cross_validate
from forestlab.sweeps.effects import Tables, stored_effects
from forestlab.sweeps.inputs import SweepInputs
from forestlab.sweeps.needs import affordable_needs
from forestlab.sweeps.outputs import correlations
from forestlab.sweeps.progress import Meter


class SweepTables:
    """Each step is taken once, so a race may take it before its runs are stored. `grower` has an analyst's trees."""

    def __init__(self, inputs: SweepInputs, threads: int, meter: Meter, grower: Grower | None = None) -> None:
        self._inputs, self.threads, self._meter, self._grower = inputs, threads, meter, grower
        self._tables: Tables = {}
        self._positions: dict[str, int] = {}  # by the ID that a run had when its effects were measured

    def of_trees(self, runs: Sequence[Run]) -> None:
        """What need not wait for the rivals."""
        if not self._tables:
            self._meter.announce("Drawing conclusions")
            runs = sorted(runs, key=attrgetter("position"))
            self._positions = {run.run_id: run.position for run in runs}
            self._tables["correlations"] = correlations(self._inputs, runs)
            if not runs[0].sweep.all_rows_of:  # a refit on all rows leaves the rest to its source
                self._tables |= stored_effects(self._inputs, runs, self.threads, self._grower)

    def of_all(self, runs: Sequence[Run]) -> None:
        self.of_trees(runs)
        if "folds" not in self._tables and not runs[0].sweep.all_rows_of:
            runs = sorted(runs, key=attrgetter("position"))
            self._tables["needs"] = affordable_needs(self._inputs, runs, self._tables["correlations"], self.threads)
            self._tables["folds"] = cross_validate(self._inputs, runs, self.threads, self._meter)

    def complete(self, stored: Sequence[Run]) -> Tables:
        """Those that have anything to hold."""
        self._meter.announce("Drawing conclusions")
        self.of_all(stored)
        by_position = {run.position: run.run_id for run in stored}
        ids = {old: by_position[position] for old, position in self._positions.items()}
        return {name: table.replace({"run_id": ids}) for name, table in self._tables.items() if len(table.columns)}
