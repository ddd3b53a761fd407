"""The chosen runs, and their short form in the address.

`?runs=ab12cd34,ef567890.1a2b3c.4d5e6f` is all of one sweep and two runs of another. Naming a run's sweep keeps a
look-up to that sweep, however large the store is. A run's own id, or a prefix of it, is understood too.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from dashboard.addresses import SWEEP_DIGITS
from experiments.errors import ForestlabError
from experiments.records import Run, Sweep
from experiments.tracking import Store

RUN_DIGITS = 6


@dataclass(frozen=True)
class Selection:
    text: str
    sweeps: tuple[Sweep, ...] = ()
    runs: tuple[Run, ...] = ()
    missing: tuple[str, ...] = ()  # parts of the address that name nothing in the store

    @property
    def signature(self) -> str:
        """Changes whenever a page that shows this selection would."""
        sweeps = [(sweep.sweep_id, sweep.status, sweep.note, sweep.identical) for sweep in self.sweeps]
        return repr((sweeps, [(run.run_id, run.note) for run in self.runs], self.missing))


def encode(chosen: Iterable[Sweep | Run]) -> str:
    """A sweep stands for all its runs, also for those that are still to come."""
    parts: dict[str, list[str]] = {}
    whole = set()
    for item in chosen:
        sweep = item if isinstance(item, Sweep) else item.sweep
        key = sweep.sweep_id[:SWEEP_DIGITS]
        parts.setdefault(key, [])
        if isinstance(item, Sweep):
            whole.add(key)
        else:
            parts[key].append(item.run_id[:RUN_DIGITS])
    return ",".join(key if key in whole else ".".join([key, *runs]) for key, runs in parts.items())


def resolve(store: Store, text: str | None) -> Selection:
    """With no text at all, the newest sweep. An empty text is an empty selection."""
    known = [sweep for sweep in store.sweeps() if sweep.kind == "sweep"]
    if text is None:
        newest = next((sweep for sweep in known if sweep.status == "finished"), known[0] if known else None)
        text = encode([newest]) if newest else ""
    sweeps: dict[str, Sweep] = {}
    runs: dict[str, Run] = {}
    missing = []
    for part in filter(None, text.split(",")):
        found = _look_up(store, known, part)
        if found is None:
            missing.append(part)
            continue
        sweeps[found[0].sweep_id] = found[0]
        runs.update((run.run_id, run) for run in found[1])
    return Selection(text, tuple(sweeps.values()), tuple(runs.values()), tuple(missing))


def _look_up(store: Store, known: list[Sweep], part: str) -> tuple[Sweep, list[Run]] | None:
    head, *tails = part.split(".")
    matches = [sweep for sweep in known if sweep.sweep_id.startswith(head)]
    if len(matches) == 1:
        runs = store.runs([matches[0].sweep_id])
        return matches[0], [run for run in runs if not tails or run.run_id.startswith(tuple(tails))]
    try:
        found = store.find(head)
    except ForestlabError:
        return None
    return (found.sweep, [found]) if isinstance(found, Run) and not found.deleted else None
