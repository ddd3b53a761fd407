"""The job that measures more effects than a sweep stores: of other features or runs, or with every tree and row."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from forestlab import spelling
from forestlab.conclusions import conclude
from forestlab.conclusions.features import LEADERS, rank_features
from forestlab.conclusions.paired import group_by
from forestlab.errors import ForestlabError
from forestlab.forest import Batch
from forestlab.memory import thread_count
from forestlab.models.regrowing import Regrown, refit_rival
from forestlab.names import find_columns
from forestlab.records import Run
from forestlab.stopping import unwinding_on_signals
from forestlab.store import Store
from forestlab.sweeps.effects import Survey, Tables
from forestlab.sweeps.lookup import Located, refuse_outside, stored_inputs, stored_spec
from forestlab.sweeps.needs import refitted_run
from forestlab.sweeps.plan import versions
from forestlab.sweeps.progress import OnProgress, Progress
from forestlab.sweeps.runner import Runner


def measure(
    runner: Runner, store: Store, sources: Sequence[Located], features: str | Sequence[str], exact: bool
) -> list[Run]:
    """Gives the runs that were measured: those named, and each sweep's recommended one."""
    job = _Job(store, exact, thread_count(runner.jobs), runner.progress or (lambda _: None))
    runs = list({run.run_id: run for run in map(_run_of, sources)}.values())
    by_sweep = list(group_by(runs, lambda run: run.sweep.sweep_id))
    asked = [_named(features, own[0]) for own in by_sweep]  # a slip is refused before any work is done
    for own, names in zip(by_sweep, asked, strict=True):
        job.measure(own, names)
    return runs


def _run_of(source: Located) -> Run:
    stored_spec(sweep := source.sweep)  # refuses what is no sweep
    refuse_outside(source)
    if source.run is None and sweep.status != "finished":
        short = sweep.sweep_id[:8]
        raise ForestlabError(f"{short} is {sweep.status}. Let it finish, run forestlab resume {short}, or name a run.")
    if not source.runs:
        raise ForestlabError(f"{source.id[:8]} has no finished run.")
    return _lead(source.runs)


def _lead(runs: Sequence[Run]) -> Run:
    return refitted_run(runs) or conclude(runs).lead_run or runs[0]


def _named(features: str | Sequence[str], run: Run) -> list[str]:
    names = find_columns(spelling.names(features), [column.name for column in run.sweep.profile.all_columns])
    if unused := [name for name in names if name not in run.sweep.details.features]:
        raise ForestlabError(f"{unused[0]!r} has no effect: it is not among the features of {run.sweep.name}.")
    return names


@dataclass(frozen=True)
class _Job:
    store: Store
    exact: bool
    threads: int
    progress: OnProgress

    def measure(self, runs: Sequence[Run], asked: list[str]) -> None:
        """Runs of one sweep. Nothing is written until all are measured, so a job that is stopped leaves no trace."""
        sweep, every = runs[0].sweep, self.store.runs([runs[0].sweep.sweep_id])
        lead, stored = _lead(every), conclude(every).effects.by_run
        if not asked or any(run.run_id not in stored for run in runs):  # a run's answer needs its leading features
            leaders = rank_features([lead]).top() or sweep.details.features[:LEADERS]
            asked = [*leaders, *(name for own in stored.values() for name in own.curves), *asked]
        features = list(dict.fromkeys(asked))
        survey = Survey(stored_inputs(self.store, sweep), lead, features, exact=self.exact)
        found = [self._tables(survey, run, place, len(runs)) for place, run in enumerate(runs)]
        params = {"run_ids": [run.run_id for run in runs], "features": features, "exact": self.exact}
        with unwinding_on_signals(), self.store.start_job("effects", sweep, params | {"versions": versions()}) as job:
            for name in dict.fromkeys(name for own in found for name in own):
                job.log_table(name, pd.concat([own[name] for own in found if name in own], ignore_index=True))

    def _tables(self, survey: Survey, run: Run, place: int, runs: int) -> Tables:
        def announce(share: float) -> None:
            self.progress(Progress(None, 0, 0, None, f"Measuring the effects of {run.name}", (place + share) / runs))

        announce(0)
        if run.kind.is_rival:
            return survey.of_predictor(run, refit_rival(self.store, run)[0])
        regrown, done = Regrown(self.store, run), []
        batches = len(survey.batches(run, regrown.grower))
        whole = batches == len(regrown.grower.batches)  # only all the trees can be held against the stored predictions

        def follow(batch: Batch) -> None:
            if whole:
                regrown.check.add(batch, 1)
            done.append(batch.trees)
            announce(len(done) / batches)

        tables = survey.of_trees(run, regrown.grower, self.threads, follow)
        if whole:
            regrown.check.require_match()
        return tables
