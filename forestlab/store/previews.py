"""Small copies of a run's tables as CSV, which the MLflow UI shows. It cannot show Parquet."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from forestlab.store.artifacts import Write

if TYPE_CHECKING:
    import pandas as pd

MOST_ROWS = 500  # the UI shows no more


def previews(tables: Mapping[str, pd.DataFrame]) -> dict[str, Write]:
    return {"importances.csv": partial(_importances, tables["importances"])} if "importances" in tables else {}


def _importances(table: pd.DataFrame, path: Path) -> None:
    """A row for each feature and a column for each method, averaged over repeats. The most telling method leads."""
    from forestlab.io.writing import to_csv
    from forestlab.wording import METHOD_NAMES

    means = table.groupby(["feature", "method"], sort=False)["value"].mean().unstack()
    methods = [method for method in METHOD_NAMES if method in means]
    leaders = means[methods].sort_values(methods[0], ascending=False, kind="stable").head(MOST_ROWS)
    path.write_text(to_csv(leaders.map(lambda value: float(f"{value:.4g}")).reset_index()), "utf-8")
