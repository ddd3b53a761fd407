"""The order of a sweep's work: what is fitted when, so that the cores stay busy while finished runs are logged."""

from collections.abc import Callable, Collection, Iterator, Sequence

from forestlab.records import Run, RunResult, Sweep
from forestlab.store import StoreUnavailableError, SweepWriter
from forestlab.sweeps.executors import Fits, Workers
from forestlab.sweeps.plan import Plan
from forestlab.sweeps.progress import Meter
from forestlab.sweeps.race import Race

FIRST_ROUND_SECONDS = 3  # how long the rivals and the store may wait for provisional answers


class Schedule:
    """Fits the positions that are not `finished`. A race that lacks any is run again, as its runs decide each other."""

    def __init__(self, plan: Plan, finished: Collection[int], workers: Workers, meter: Meter) -> None:
        self._finished = finished
        fixed = plan.planned_fits(without={*finished, *plan.raced})
        meter.expect(fixed)
        self._race = Race(plan, workers, meter) if plan.raced.keys() - finished else None
        self._fixed = Fits(plan.inputs, fixed, workers, meter)
        if self._race and plan.inputs.spec.engine == "native":  # the other cannot begin before `start`
            self._race.try_first_round(FIRST_ROUND_SECONDS)
        workers.start()

    def log(self, writer: SweepWriter) -> list[Run]:
        try:
            results = self.results(writer.sweep, lambda sentences: writer.log_summary(sentences, {}))
            return [writer.log_run(result, position) for result, position in results if position not in self._finished]
        except StoreUnavailableError:
            for result, position in self._ready():
                writer.keep(result, position)
            raise

    def results(self, sweep: Sweep, tell: Callable[[Sequence[str]], None]) -> Iterator[tuple[RunResult, int]]:
        """Each with its position, as it becomes final. `tell` is given the provisional answers."""
        if self._race:
            yield from self._race.short_rounds(sweep, tell)
            yield from self._ready()
            yield from self._race.finalists(sweep)
        yield from self._fixed.runs()

    def _ready(self) -> Iterator[tuple[RunResult, int]]:
        while self._fixed.next_run_is_ready:
            yield next(self._fixed.runs())
