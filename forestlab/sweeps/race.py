"""`--trees auto`: grow every candidate a little, go on with the best, and give the winner enough trees.

Each round grows its trees from the first, so a fit needs nothing from an earlier one, on any worker. Every decision
follows from the fits' numbers, so a rerun or a resume takes the same ones.
"""

import math
import threading
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property

from forestlab.conclusions.paired import group_by
from forestlab.conclusions.trees import enough_trees
from forestlab.conclusions.tuning import lead_run, textbook_default
from forestlab.measure.subforests import PARTS
from forestlab.parameters import FULL_TREES, MOST_AUTO_TREES, Settings
from forestlab.records import Run, RunResult, Sweep
from forestlab.sweeps.executors import Fits, Workers
from forestlab.sweeps.fitting import join_repeats
from forestlab.sweeps.plan import Plan, PlannedFit
from forestlab.sweeps.progress import Meter, tree_cost
from forestlab.sweeps.standings import Entrant, judge, leading_features, provisional, spared, unbeaten
from forestlab.sweeps.unstored import unstored, unstored_sweep

# Work is rows times `tree_cost`, of which a core does about 20 million a second.
CHEAP = 120_000_000  # a grid that takes no more is grown in full
ROUND_WORK = 30_000_000
MOST_FIRST_TREES, GROWTH = 2 * PARTS, 4  # the second round has that many times the trees of the first
FEWEST_GOING_ON = 4
FINALIST_TREES = 100  # for those that are not expected to win
STEP = 25


class Race:
    """The first round starts at once."""

    def __init__(self, plan: Plan, workers: Workers, meter: Meter) -> None:
        self._inputs, self._workers, self._meter = plan.inputs, workers, meter
        self._candidates = plan.raced
        self._entrants: dict[int, Entrant] = {}  # those that may yet go on
        self._plan, self._runs = plan, dict[int, Run]()
        self.begun = threading.Event()  # set once there are no provisional answers to wait for
        self._features: list[str] = []
        work = sum(map(self._work, self._candidates.values()))
        first = min(max(ROUND_WORK // work, PARTS), MOST_FIRST_TREES)
        self._short = [] if work * FULL_TREES <= CHEAP or len(self._candidates) < 2 else [first, GROWTH * first]
        self._start(dict.fromkeys(self._candidates, first if self._short else FULL_TREES))
        if not self._short:
            self.begun.set()

    def short_rounds(self) -> Iterator[tuple[RunResult, int]]:
        """The runs that stop early, as they do."""
        while self._short:
            try:
                stopped = self._advance()
            finally:
                self.begun.set()
            while stopped:
                entrant = stopped.pop(0)
                result = entrant.stopped(self._inputs.spec.seed)
                self._runs[entrant.position] = self.unstored(result, entrant.position)
                yield result, entrant.position

    def finalists(self) -> Iterator[tuple[RunResult, int]]:
        """The other runs, once the one that they recommend has enough trees."""
        results: dict[int, RunResult] = {}
        while self._fits.pending:
            for result, position in self._fits.runs():
                results[position], self._runs[position] = result, self.unstored(result, position)
            lead = lead_run([run for _, run in sorted(self._runs.items())])
            if lead and (trees := _enough(lead)) > lead.settings.trees:
                self._start({lead.position: trees})
        return ((result, position) for position, result in sorted(results.items()))

    def unstored(self, result: RunResult, position: int) -> Run:
        """No conclusion reads the tables of a run that stopped early, so those are let go."""
        run = unstored(result, position, self._sweep)
        return unstored(replace(result, tables={}), position, self._sweep) if run.stopped_early else run

    def _advance(self) -> list[Entrant]:
        """Judge the round once it has ended, start the next, and give those that stop."""
        rows, weights = len(self._inputs.dataset.y), self._inputs.weights
        ran = [
            Entrant(fit.position, fit.settings, repeats, rows, weights=weights) for fit, repeats in self._fits.repeats()
        ]
        ranked = judge(sorted(ran, key=lambda entrant: entrant.position), self._inputs)
        self._features = self._features or leading_features(ranked)
        self._entrants |= {entrant.position: entrant for entrant in ranked}
        # Each kind's best is a finalist however badly it does, since the verdict is about the kinds.
        by_kind = group_by(self._entrants.values(), lambda entrant: entrant.settings.model)
        bests = [min(own, key=lambda entrant: (-entrant.settings.trees, entrant.loss)) for own in by_kind]
        close, undecided = unbeaten(ranked), spared(ranked, self._inputs)
        # Tuning prefers the textbook's m where it ties, and few rows tie nearly everything.
        usual = [] if self._inputs.is_large else [each for each in close if each.settings.m == self._usual_m]
        sure = {*bests, *undecided, *usual}
        self._short = [] if len(undecided) > 1 and sure.issuperset(close) else self._short[1:]
        if self._short:
            going_on = {*self._affordable(close, self._short[0], FEWEST_GOING_ON), *undecided, *usual}
            sizes = {entrant.position: self._short[0] for entrant in going_on}
        else:
            others = [] if self._inputs.is_large else self._affordable(close, FINALIST_TREES, 1)
            sizes = {each.position: FINALIST_TREES for each in {*others, *sure}}
            if len(undecided) < 2:
                # Where they tie, tuning prefers a forest to bagging.
                favourite = min((each for each in bests if each in close), key=lambda each: each.settings.m)
                favourite = next((each for each in usual if each.is_like(favourite)), favourite)
                result = join_repeats(favourite.settings, favourite.repeats, self._inputs.spec.seed)
                sizes[favourite.position] = _enough(self.unstored(result, favourite.position))
        left = {*sizes, *(entrant.position for entrant in bests)}
        stopped = [self._entrants.pop(position) for position in sorted(self._entrants.keys() - left)]
        self._start(sizes)
        self._meter.provisional = provisional(ranked[0], len(left), len(self._candidates), self._features, self._inputs)
        self._meter.announce("Going on with the best")
        return stopped

    def _affordable(self, entrants: Iterable[Entrant], trees: int, least: int) -> list[Entrant]:
        chosen, work = list[Entrant](), 0
        for entrant in entrants:
            work += trees * self._work(entrant.settings)
            if work > ROUND_WORK and len(chosen) >= least:
                break
            chosen.append(entrant)
        return chosen

    def _work(self, settings: Settings) -> int:
        """Of one tree in each repeat."""
        return self._inputs.grown_rows * tree_cost(settings) * self._inputs.spec.repeats_of(settings.kind)

    def _start(self, sizes: dict[int, int]) -> None:
        """A round, with the trees for each position. A short one has no importances but for the provisional answers."""
        early = bool(self._short)
        ranking = self._textbook if early and not self._entrants else None
        planned = [
            fit._replace(early=early, importances=not early or fit.position == ranking) for fit in self._planned(sizes)
        ]
        self._meter.expect(planned, self._foreseen() if early else ())
        self._fits = Fits(self._inputs, planned, self._workers, self._meter, together=True)

    def _planned(self, sizes: dict[int, int]) -> list[PlannedFit]:
        """The dearest first, so that the cores finish together."""
        sized = {position: replace(self._candidates[position], trees=sizes[position]) for position in sorted(sizes)}
        return [
            PlannedFit(position, settings, repeat)
            for position, settings in sorted(sized.items(), key=lambda entry: -entry[1].trees * tree_cost(entry[1]))
            for repeat in range(self._inputs.spec.repeats_of(settings.kind))
        ]

    @cached_property
    def _sweep(self) -> Sweep:
        return unstored_sweep(self._plan)

    @property
    def _usual_m(self) -> int:
        return textbook_default(len(self._inputs.features), self._inputs.profile.task)

    @property
    def _textbook(self) -> int:
        return min(self._candidates, key=lambda position: abs(self._candidates[position].m - self._usual_m))

    def _foreseen(self) -> list[PlannedFit]:
        """A guess at the later rounds, for the time left."""
        later = FEWEST_GOING_ON * sum(self._short[1:]) + FULL_TREES + 2 * FINALIST_TREES
        return self._planned({self._textbook: later})


def _enough(run: Run) -> int:
    """A short curve overstates it a little, so the trees that it asks for seldom fall short."""
    found = enough_trees(run).enough or 0
    return min(MOST_AUTO_TREES, max(FULL_TREES, STEP * math.ceil(found / STEP)))
