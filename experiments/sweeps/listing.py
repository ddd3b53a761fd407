"""Sweeps and runs as plain fields, for JSON and for DataFrames."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import pandas as pd

from experiments.conclusions.wording import model_name
from experiments.records import Run, Sweep

if TYPE_CHECKING:
    from experiments.tracking import Store

ERRORS = ("oob_error", "oob_error_sd", "test_error", "test_error_sd", "train_error")
_SWEEP_FIELDS = (
    *("sweep_id", "status", "name", "kind", "experiment", "data_name", "target", "task", "blind", "planned_runs"),
    *("study", "rerun_of", "rerun_kind", "error"),
)


def sweep_fields(sweep: Sweep) -> dict[str, Any]:
    fields = {name: getattr(sweep, name) for name in _SWEEP_FIELDS} | {"started": sweep.started.isoformat()}
    return fields | ({"damage": list(sweep.damage.values())} if sweep.damage else {})


def run_fields(run: Run) -> dict[str, Any]:
    errors = {name: run.metrics.get(name) for name in ERRORS}
    return {
        "run_id": run.run_id,
        "name": run.name,
        **asdict(run.settings),
        "model": model_name(run),
        "repeats": run.repeats,
        **errors,
    }


def runs_by_sweep(store: Store, sweeps: Sequence[Sweep]) -> dict[str, list[Run]]:
    grouped: dict[str, list[Run]] = {sweep.sweep_id: [] for sweep in sweeps}
    for run in store.runs(list(grouped)):
        grouped[run.sweep.sweep_id].append(run)
    return grouped


def catalogue(store: Store, sweeps: Sequence[Sweep]) -> pd.DataFrame:
    grouped = runs_by_sweep(store, sweeps)
    rows = [
        {"sweep_id": sweep.sweep_id, "sweep": sweep.name, "status": sweep.status, "started": sweep.started, **fields}
        for sweep in sweeps
        for fields in [run_fields(run) for run in grouped[sweep.sweep_id]] or [{}]
    ]
    return pd.DataFrame(rows, columns=None if rows else ["sweep_id", "sweep", "status", "started", "run_id"])
