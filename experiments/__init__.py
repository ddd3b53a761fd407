"""Random-forest experiments, tracked in MLflow.

    import experiments as fl

    result = fl.sweep("breast_cancer")
    print(result)

Names are imported on first use, so that `forestlab --help` loads nothing heavy.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from experiments.api import compare as compare
    from experiments.api import inspect as inspect
    from experiments.api import rerun as rerun
    from experiments.api import resume as resume
    from experiments.api import reveal as reveal
    from experiments.api import runs as runs
    from experiments.api import show as show
    from experiments.api import sweep as sweep
    from experiments.cli.study import main as main
    from experiments.errors import ForestlabError as ForestlabError
    from experiments.models.export import Export as Export
    from experiments.models.export import export as export
    from experiments.models.predict import predict as predict
    from experiments.models.track import track as track
    from experiments.records import Run as Run
    from experiments.studies.support.growing import Trees as Trees
    from experiments.studies.support.growing import grow as grow
    from experiments.studies.support.running import run_study as run_study
    from experiments.studies.support.study import Study as Study
    from experiments.studies.support.tables import frame as frame
    from experiments.studies.support.tables import read_numbers as read_numbers
    from experiments.sweeps.progress import Progress as Progress
    from experiments.sweeps.purge import purge as purge
    from experiments.sweeps.result import SweepResult as SweepResult
    from experiments.sweeps.spec import SweepSpec as SweepSpec

_MODULES = {
    "Export": "models.export",
    "ForestlabError": "errors",
    "Progress": "sweeps.progress",
    "Run": "records",
    "Study": "studies.support.study",
    "SweepResult": "sweeps.result",
    "SweepSpec": "sweeps.spec",
    "Trees": "studies.support.growing",
    "compare": "api",
    "frame": "studies.support.tables",
    "grow": "studies.support.growing",
    "export": "models.export",
    "inspect": "api",
    "predict": "models.predict",
    "main": "cli.study",
    "purge": "sweeps.purge",
    "read_numbers": "studies.support.tables",
    "rerun": "api",
    "resume": "api",
    "reveal": "api",
    "run_study": "studies.support.running",
    "runs": "api",
    "show": "api",
    "sweep": "api",
    "track": "models.track",
}

__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
