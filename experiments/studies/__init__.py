"""The experiment scripts. Each is a module with a `run(study)` on the public API; copy one to start your own.

Importing this package loads nothing heavy.
"""

from __future__ import annotations

from collections.abc import Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from experiments.studies.support.running import rerun_study as rerun_study
    from experiments.studies.support.running import run_study as run_study
    from experiments.studies.support.stored import latest as latest
    from experiments.studies.support.stored import missing as missing

# Each study and the question that it answers, in the order in which they build on each other.
STUDIES: Mapping[str, str] = {
    "tree-variance": "Why is one tree not enough?",
    "bootstrap": "What does resampling tell us?",
    "boundaries": "What does averaging do to a boundary?",
    "convergence": "When do more trees stop paying?",
    "variance-floor": "Why does averaging hit a floor?",
    "decorrelation": "What does a smaller m buy?",
    "noise-features": "What if most features are noise?",
    "importance": "Which importances can be trusted?",
    "pruning": "Do trees need pruning?",
    "regression": "Where does a forest lose to a line?",
    "breast-cancer": "Do blind choices hold up on real data?",
}
DEMO = ("regression", "breast-cancer")  # the dashboard opens on the last

_MODULES = {"latest": "stored", "missing": "stored", "rerun_study": "running", "run_study": "running"}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.support.{_MODULES[name]}"), name)
