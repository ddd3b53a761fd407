"""Sweeps and runs as MLflow's params, metrics and tags, and back."""

from __future__ import annotations

import dataclasses
import json
import re
from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, datetime
from functools import lru_cache, partial
from typing import Any

import pandas as pd

from forestlab.errors import ForestlabError
from forestlab.parameters import Settings
from forestlab.records import ALL_ROWS, FORMAT_VERSION, JOBS, Run, RunResult, Status, Sweep, SweepDetails
from forestlab.splits import name_splits
from forestlab.store import snapshots
from forestlab.store.artifacts import RunFiles, plain
from forestlab.store.entities import Experiment, Row, Tag
from forestlab.store.tracking import NAME_LENGTH, VALUE_LENGTH, Point

CURVE_STEPS = 50
CURVES = ("oob_error", "forward_error", "cv_error", "test_error", "train_error")
TEXT_FIELDS = ("data_name", "target", "fingerprint", "split_key", "split", "weight", "study", "rerun_of", "all_rows_of")
FLAGS = {"true": True, "false": False}
STATUSES: dict[str, Status] = {"FINISHED": "finished", "FAILED": "failed"}


def parent_tags(kind: str, **fields: object) -> dict[str, str]:
    tags = {Tag.PREFIX + name: text_of(value)[:VALUE_LENGTH] for name, value in fields.items() if value is not None}
    return tags | {Tag.FORMAT: str(FORMAT_VERSION), Tag.KIND: kind}


def child_tags(sweep_id: str, result: RunResult, position: int) -> dict[str, str]:
    return {
        Tag.KIND: "run",
        Tag.PARENT: sweep_id,
        Tag.SWEEP: sweep_id,
        Tag.POSITION: str(position),
        Tag.SETTINGS: text_of(dataclasses.asdict(result.settings)),
        Tag.TABLES: list_tag(result.tables),
    }


def params_of(values: Mapping[str, Any]) -> dict[str, str]:
    return {key_of(name): text_of(value) for name, value in values.items() if value is not None}


def points_of(metrics: Mapping[str, float]) -> list[Point]:
    return [(key_of(name), value, 0) for name, value in metrics.items() if value is not None]


def run_points(result: RunResult) -> list[Point]:
    """Thinned mean curves that end on the run's metric, since MLflow reports the last step as a metric's value.

    The other metrics are at step 0, which its UI draws as bars.
    """
    import numpy as np

    last = int(result.metrics.get("rounds_kept", result.settings.trees))
    points: list[Point] = []
    if (curves := result.tables.get("curves")) is not None and last > 1:
        trees = curves["trees"].to_numpy(dtype=np.int64)
        # Denser at the start, where a curve bends.
        steps = np.unique(np.rint(1 + (last - 1) * np.linspace(0, 1, CURVE_STEPS) ** 2).astype(int))[:-1]
        for name in (name for name in CURVES if name in curves and np.isfinite(result.metrics.get(name, np.nan))):
            values = curves[name].to_numpy(dtype=float, na_value=np.nan)
            known = np.isfinite(values)
            counts = np.bincount(trees[known], minlength=last)
            sums = np.bincount(trees[known], values[known], minlength=last)
            points += [(name, float(sums[step] / counts[step]), int(step)) for step in steps if counts[step]]
    return points + [(name, value, last if name in CURVES else 0) for name, value, _ in points_of(result.metrics)]


def key_of(name: str) -> str:
    """MLflow refuses most punctuation in a key."""
    return re.sub(r"[^\w .-]|^\.+", "_", name)[:NAME_LENGTH] or "_"


def text_of(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, default=plain, ensure_ascii=False)


def list_tag(items: Iterable[str]) -> str:
    """A JSON list that fits in a tag, cut short if need be."""
    kept = [item[:1000] for item in items]
    total = len(kept)
    kept = kept[:500]
    while len(text := text_of(kept + [f"and {total - len(kept)} more"] * (len(kept) < total))) > VALUE_LENGTH:
        kept.pop()
    return text


def check_format(row: Row, shown: str) -> None:
    version = row.tags.get(Tag.FORMAT, "")
    if version.isdecimal() and int(version) > FORMAT_VERSION and not row.deleted:
        raise ForestlabError(
            f"The store {shown} holds a sweep ({row.id[:8]}) in format {version}, and this forestlab knows formats "
            f"up to {FORMAT_VERSION}. Upgrade forestlab, or use another store."
        )


def sweep_of(row: Row, experiment: Experiment, tables: RunFiles, *, alive: bool) -> Sweep:
    """A tag that someone has edited into nonsense gets its default, and is named in `damage`."""
    tags, damage = row.tags, {}

    def parsed(name: str, parse: Callable[[str], Any], default: Any = None) -> Any:
        key = Tag.PREFIX + name
        try:
            return parse(tags[key]) if key in tags else default
        except (KeyError, TypeError, ValueError):
            damage[key] = f"The tag {key} of {row.name} ({row.id[:8]}) is damaged. Mend it in the MLflow UI."
            return default

    texts: dict[str, Any] = {name: tags[Tag.PREFIX + name] for name in TEXT_FIELDS if Tag.PREFIX + name in tags}
    status = STATUSES.get(row.status, "running" if alive else "interrupted")
    return Sweep(
        sweep_id=row.id,
        experiment_id=row.experiment_id,
        experiment=experiment.name,
        name=row.name,
        kind=parsed("kind", _one_of("sweep", "study", *JOBS), "sweep"),
        format=parsed("format", int, FORMAT_VERSION),
        status=status,
        started=_moment(row.start),
        ended=_moment(row.end) if row.end and row.status != "RUNNING" else None,
        task=parsed("task", _one_of("classification", "regression")),
        blind=parsed("blind", FLAGS.__getitem__, False),
        planned_runs=parsed("planned_runs", int, 0),
        rerun_kind=parsed("rerun_kind", _one_of("repeat", "variation", "reveal", "top_features")),
        identical=parsed("identical", FLAGS.__getitem__),
        differences=parsed("differences", _items, ()),
        summary=parsed("summary", _items, ()),
        error=tags.get(Tag.ERROR) if status == "failed" else None,
        note=tags.get(Tag.NOTE, ""),
        deleted=row.deleted or experiment.deleted,
        params=row.params,
        metrics=row.metrics,
        tables=parsed("tables", _items, ()),
        damage=damage,
        location=tables.artifacts.location,
        load_details=partial(tables.read_document, row, "details", SweepDetails.model_validate_json),
        table=partial(tables.read, row),
        load_data=partial(snapshots.load, tables.artifacts, experiment),
        **texts,
    )


def _run_table(row: Row, sweep: Sweep, tables: RunFiles, name: str) -> pd.DataFrame:
    table = tables.read(row, name)
    # Format 1 kept only thresholds, on the codes of levels and the seconds of dates.
    return name_splits(table, sweep.profile.features) if name == "nodes" and "left_levels" not in table else table


def run_of(row: Row, sweep: Sweep, tables: RunFiles) -> Run:
    """Raises KeyError, TypeError or ValueError if someone has edited our tags into nonsense."""
    return Run(
        run_id=row.id,
        sweep=sweep,
        name=row.name + ALL_ROWS if sweep.all_rows_of else row.name,
        settings=_settings(row.tags[Tag.SETTINGS]),
        repeats=int(row.params["repeats"]),
        position=int(row.tags[Tag.POSITION]),
        metrics=row.metrics,
        note=row.tags.get(Tag.NOTE, ""),
        deleted=row.deleted or sweep.deleted,
        tables=_items(row.tags.get(Tag.TABLES)),
        table=partial(_run_table, row, sweep, tables),
    )


def _one_of(*allowed: str) -> Callable[[str], str]:
    return {text: text for text in allowed}.__getitem__


@lru_cache(maxsize=4096)
def _settings(text: str) -> Settings:
    return Settings(**json.loads(text))


@lru_cache(maxsize=256)
def _items(text: str | None) -> tuple[str, ...]:
    return tuple(map(str, json.loads(text or "[]")))


def _moment(milliseconds: int) -> datetime:
    return datetime.fromtimestamp(milliseconds / 1000, UTC).astimezone()
