"""The chosen runs, and their short form in the address.

`?runs=ab12cd34,ef567890.1a2b3c.4d5e6f` is all of one sweep and two runs of another. Naming a run's sweep keeps a
look-up to that sweep, however large the store is. A run's own id, or a prefix of it, is understood too.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from urllib.parse import urlencode

from forestlab.conclusions.subjects import oldest_first
from forestlab.errors import ForestlabError
from forestlab.records import Run, Sweep, sweep_of
from forestlab.store import Store
from forestlab.sweeps.sides import side_by_side

SWEEP_DIGITS = 8
RUN_DIGITS = 6
MOST_LABELLED = 24  # sweeps; telling them apart reads the details of each, and may read its data


def sweep_address(sweep_id: str) -> str:
    return f"/?runs={sweep_id[:SWEEP_DIGITS]}"


def home_of(sweep: Sweep) -> str:
    if sweep.kind == "study":
        return f"/learn?{urlencode({'study': sweep.study, 'result': sweep.sweep_id[:SWEEP_DIGITS]})}"
    if sweep.job_on is not None:
        return f"/{'features' if sweep.kind == 'needed' else 'effects'}?runs={sweep.job_on[:SWEEP_DIGITS]}"
    return sweep_address(sweep.sweep_id)


@dataclass(frozen=True)
class Selection:
    text: str  # in the short form, however it was written
    sweeps: tuple[Sweep, ...] = ()
    runs: tuple[Run, ...] = ()
    missing: tuple[str, ...] = ()  # parts of the address that name nothing in the store

    @property
    def signature(self) -> str:
        """Changes whenever a page that shows this selection would."""
        sweeps = [(sweep.sweep_id, sweep.name, sweep.status, sweep.note, sweep.identical) for sweep in self.sweeps]
        jobs = [job.sweep_id for sweep in self.sweeps for job in sweep.jobs]
        return repr((sweeps, jobs, [(run.run_id, run.name, run.note) for run in self.runs], self.missing))


def encode(chosen: Iterable[Sweep | Run]) -> str:
    """A sweep stands for all its runs, also for those that are still to come."""
    parts: dict[str, list[str]] = {}
    whole = set()
    for item in chosen:
        key = sweep_of(item).sweep_id[:SWEEP_DIGITS]
        parts.setdefault(key, [])
        if isinstance(item, Sweep):
            whole.add(key)
        else:
            parts[key].append(item.run_id[:RUN_DIGITS])
    return ",".join(key if key in whole else ".".join([key, *runs]) for key, runs in parts.items())


def labelled(runs: Sequence[Run]) -> list[Run]:
    """For a list: in the same order, named as a comparison of them would. Where that cannot be had, as they are."""
    if len({run.sweep.sweep_id for run in runs}) > MOST_LABELLED:
        return list(runs)
    try:
        named = {run.run_id: run for run in side_by_side(runs)}
    except ForestlabError:  # A damaged sweep must stay listed, if only to be unticked or deleted.
        return list(runs)
    return [named[run.run_id] for run in runs]


def resolve(store: Store, text: str | None) -> Selection:
    """With no text at all, the newest sweep. An empty text is an empty selection."""
    known = [sweep for sweep in store.sweeps() if sweep.kind == "sweep"]
    if text is None:
        text = encode(_default(store, known))
    found = {part: _look_up(store, known, part) for part in text.split(",") if part}
    items = [item for named in found.values() for item in named]
    sweeps = {sweep.sweep_id: sweep for sweep in oldest_first(map(sweep_of, items))}
    places = {sweep_id: place for place, sweep_id in enumerate(sweeps)}
    items.sort(key=lambda item: places[sweep_of(item).sweep_id])
    missing = tuple(part for part, named in found.items() if not named)
    whole = {item.sweep_id for item in items if isinstance(item, Sweep)}
    single = {item.run_id for item in items if isinstance(item, Run)}
    runs = [run for run in store.runs(list(sweeps)) if run.sweep.sweep_id in whole or run.run_id in single]
    return Selection(",".join(filter(None, [encode(items), *missing])), tuple(sweeps.values()), tuple(runs), missing)


def _default(store: Store, known: list[Sweep]) -> list[Sweep]:
    """The newest finished sweep but a final model. A study's record stands for its main sweep, a job for its own."""
    by_id = {sweep.sweep_id: sweep for sweep in known}
    for item in store.sweeps():
        main = item.params.get("sweep_id", "") if item.kind != "sweep" else item.sweep_id
        if item.status == "finished" and main in by_id and not item.all_rows_of:
            return [by_id[main]]
    return known[:1]


def _look_up(store: Store, known: list[Sweep], part: str) -> Sequence[Sweep | Run]:
    head, *tails = part.split(".")
    matches = [sweep for sweep in known if sweep.sweep_id.startswith(head)]
    if len(matches) == 1 and tails:
        return [run for run in store.runs([matches[0].sweep_id]) if run.run_id.startswith(tuple(tails))]
    if len(matches) == 1:
        return matches
    try:
        found = store.find(head)
    except ForestlabError:
        return []
    if isinstance(found, Sweep) and found.job_on is not None:
        return [sweep for sweep in known if sweep.sweep_id == found.job_on]
    return [found] if isinstance(found, Run) and not found.deleted else []
