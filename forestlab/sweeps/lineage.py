"""How a rerun compares with the sweep it came from."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from forestlab import wording
from forestlab.conclusions import Answer
from forestlab.conclusions.held_out import held_out_part
from forestlab.conclusions.paired import compare_pair
from forestlab.errors import ForestlabError
from forestlab.records import Run, Sweep
from forestlab.sweeps import final

if TYPE_CHECKING:
    from forestlab.store import Store

TABLES = ("curves", "importances", "predictions")


def differences(original: Sequence[Run], rerun: Sequence[Run], *, oob_only: bool = False) -> list[str] | None:
    """A sentence for each difference, timings aside. None if the two have no configuration in common."""
    before = {run.settings: run for run in original}
    pairs = [(before.pop(run.settings), run) for run in rerun if run.settings in before]
    if not pairs:
        return None
    found = [f"{run.name} was not repeated." for run in before.values()]
    for old, new in pairs:
        faults = _metrics(old, new, f"{held_out_part(old)}_" if oob_only else "")
        if not oob_only:
            faults += filter(
                None, (_table(name, old.table(name), new.table(name)) for name in TABLES if name in old.tables)
            )
        if faults:
            found.append(f"{new.name}: {'; '.join(faults)}.")
    return found + _versions(*pairs[0]) if found else []


def _metrics(old: Run, new: Run, prefix: str) -> list[str]:
    measured = set(old.table("repeats").columns)  # anyone may have logged more to the run since
    ours = (name for name in old.metrics if name.removesuffix("_sd") in measured)
    names = sorted(name for name in ours if name.startswith(prefix) and "seconds" not in name)
    changed = [name for name in names if old.metrics[name] != new.metrics.get(name)]
    if not changed:
        return []
    first = next((name for name in ("oob_error", "test_error") if name in changed), changed[0])
    others = f", and {len(changed) - 1} more metrics differ" if len(changed) > 1 else ""
    return [f"{first} went from {old.metrics[first]!r} to {new.metrics.get(first)!r}{others}"]


def _table(name: str, old: pd.DataFrame, new: pd.DataFrame) -> str | None:
    if len(old) != len(new):
        return f"{name} went from {len(old):,} rows to {len(new):,}"
    changed = [column for column in old.columns.drop("run_id") if not _same(old[column], new.get(column))]
    return f"{name} differ in {', '.join(changed)}" if changed else None


def _same(old: pd.Series, new: pd.Series | None) -> bool:
    if new is None:
        return False
    # The slow comparison is for equal values that are stored with different types.
    return old.equals(new) or bool(np.all((old.astype(object) == new.astype(object)) | (old.isna() & new.isna())))


def _versions(old: Run, new: Run) -> list[str]:
    then, now = old.sweep.details.versions, new.sweep.details.versions
    changes = [f"{name} {version} → {now.get(name)}" for name, version in then.items() if version != now.get(name)]
    return [f"Library versions changed: {', '.join(changes)}." if changes else "The library versions are the same."]


def answers(store: Store, sweep: Sweep, lead: Run | None) -> list[Answer]:
    found = [final.answer(store, sweep)] if sweep.all_rows_of else []
    if selection := _selection(store, sweep, lead):
        found.append(Answer("selection", "What do fewer features cost?", selection["sentence"], selection["notes"]))
    if reveal := _reveal(store, sweep):
        sentence = f"Before any test result was computed, the recommendation was {reveal['recommended'] or 'none'}."
        found.append(Answer("reveal", "What was recommended blind?", sentence))
    if sweep.identical is not None and sweep.rerun_of and (sweep.rerun_kind == "repeat" or not sweep.identical):
        relation = "are identical to" if sweep.identical else "differ from"
        numbers = f"The numbers {relation} those of {sweep.rerun_of[:8]}, timings aside."
        sentence = wording.Said("Yes." if sweep.identical else "No.", numbers)
        found.append(Answer("rerun", "The same as before?", sentence, sweep.differences))
    return found


def to_json(store: Store, sweep: Sweep, lead: Run | None) -> dict[str, Any]:
    parts = {"selection": _selection(store, sweep, lead), "reveal": _reveal(store, sweep)}
    return {name: part for name, part in parts.items() if part}


def _reveal(store: Store, sweep: Sweep) -> dict[str, Any] | None:
    return store.document(sweep, "reveal") if sweep.rerun_kind == "reveal" else None


def _selection(store: Store, sweep: Sweep, small: Run | None) -> dict[str, Any] | None:
    """A refit on the leading features against the model that chose them, on test rows only."""
    record = store.document(sweep, "selection") if small and sweep.rerun_of else None
    if record is None or small is None:
        return None
    features, part = record["features"], wording.PART_NAMES[held_out_part(small)]
    notes = [
        f"The features kept are {wording.listing(features)}.",
        f"They were chosen on the training rows, which flatters this sweep's {part} error.",
    ]
    if sweep.details.resplit:
        notes.append("Each repeat has its own split, so the choice saw test rows, which flatters the test error too.")
    full = _with_test_results(store, record["original_run_id"])
    if "test_error" not in small.metrics or full is None:
        remedy = (
            "Reveal this sweep and its original to see it." if sweep.blind or small.sweep.rerun_kind == "reveal" else ""
        )
        sentence = wording.Said(
            "This cannot be told yet.",
            "The cost is measured on test rows, and there are no test results to compare.",
            remedy,
        )
        return record | {"test_cost": None, "sentence": sentence, "notes": tuple(notes)}

    pair = compare_pair(small, full, "test", {small.run_id: "the refit", full.run_id: "the original"})
    after, before = small.metrics["test_error"], full.metrics["test_error"]
    outcome = "do about as well" if not pair.different else "do worse" if after > before else "do better"
    sentence = wording.Said(
        f"Fewer features {outcome}.",
        f"With {len(features):,} of {wording.count(len(full.sweep.details.features), 'feature')}, {small.name} has "
        f"{wording.error_name(sweep.task, 'test')} {wording.error_text(after, sweep.task)}, against "
        f"{wording.error_text(before, sweep.task)} for {full.name} with all of them.",
    )
    measured = {"test_error": after, "original_test_error": before, "test_cost": after - before}
    paired = {"p": pair.p, "different": pair.different}
    return (
        record
        | measured
        | paired
        | {"sentence": sentence, "notes": (pair.sentence[0].upper() + pair.sentence[1:], *notes)}
    )


def _with_test_results(store: Store, run_id: str) -> Run | None:
    """The run, or its counterpart in a reveal of its sweep. None if neither has test results."""
    try:
        run = store.find(run_id)
    except ForestlabError:  # purged since
        return None
    if run.deleted or not isinstance(run, Run):
        return None
    if not run.sweep.blind:
        return run if "test_error" in run.metrics else None
    reveals = [s.sweep_id for s in store.sweeps() if s.reveals(run.sweep)]
    return next((r for r in store.runs(reveals) if r.settings == run.settings and "test_error" in r.metrics), None)
