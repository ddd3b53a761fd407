"""Whether a rerun gave the same numbers as its original, and where it did not."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from experiments.records import Run

TABLES = ("curves", "importances", "predictions")


def differences(original: Sequence[Run], rerun: Sequence[Run], *, oob_only: bool = False) -> list[str] | None:
    """A sentence for each difference, timings aside. None if the two have no configuration in common."""
    before = {run.settings: run for run in original}
    pairs = [(before.pop(run.settings), run) for run in rerun if run.settings in before]
    if not pairs:
        return None
    found = [f"{run.name} was not repeated." for run in before.values()]
    for old, new in pairs:
        faults = _metrics(old, new, "oob_" if oob_only else "")
        if not oob_only:
            faults += filter(None, (_table(name, old.table(name), new.table(name)) for name in TABLES))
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
