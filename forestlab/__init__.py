"""Random-forest experiments, tracked in MLflow.

    import forestlab as fl

    result = fl.sweep("breast_cancer")
    print(result)

Names are imported on first use, so that `forestlab --help` loads nothing heavy.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from forestlab.memory import spare_address_space

if TYPE_CHECKING:
    from forestlab.api import compare as compare
    from forestlab.api import effects as effects
    from forestlab.api import inspect as inspect
    from forestlab.api import needed as needed
    from forestlab.api import purge as purge
    from forestlab.api import resume as resume
    from forestlab.api import reveal as reveal
    from forestlab.api import runs as runs
    from forestlab.api import show as show
    from forestlab.api import sweep as sweep
    from forestlab.cli.study import main as main
    from forestlab.dashboard.report import report as report  # noqa: TID251
    from forestlab.errors import ForestlabError as ForestlabError
    from forestlab.estimators import ForestClassifier as ForestClassifier
    from forestlab.estimators import ForestRegressor as ForestRegressor
    from forestlab.models.estimator import estimator as estimator
    from forestlab.models.export import Export as Export
    from forestlab.models.export import export as export
    from forestlab.models.final import refit as refit
    from forestlab.models.outside import SplitRows as SplitRows
    from forestlab.models.outside import split as split
    from forestlab.models.predict import predict as predict
    from forestlab.models.reasons import reasons as reasons
    from forestlab.models.track import track as track
    from forestlab.records import Run as Run
    from forestlab.studies.simulation import Trees as Trees
    from forestlab.studies.simulation import frame as frame
    from forestlab.studies.simulation import grow as grow
    from forestlab.studies.simulation import read_numbers as read_numbers
    from forestlab.studies.study import Study as Study
    from forestlab.studies.study import rerun as rerun
    from forestlab.studies.study import run_study as run_study
    from forestlab.sweeps.progress import Progress as Progress
    from forestlab.sweeps.result import SweepResult as SweepResult
    from forestlab.sweeps.spec import SweepSpec as SweepSpec

_NAMES = {
    "api": ("compare", "effects", "inspect", "needed", "purge", "resume", "reveal", "runs", "show", "sweep"),
    "cli.study": ("main",),
    "dashboard.report": ("report",),
    "errors": ("ForestlabError",),
    "estimators": ("ForestClassifier", "ForestRegressor"),
    "models.estimator": ("estimator",),
    "models.export": ("Export", "export"),
    "models.final": ("refit",),
    "models.outside": ("SplitRows", "split"),
    "models.predict": ("predict",),
    "models.reasons": ("reasons",),
    "models.track": ("track",),
    "records": ("Run",),
    "studies.simulation": ("Trees", "frame", "grow", "read_numbers"),
    "studies.study": ("Study", "rerun", "run_study"),
    "sweeps.progress": ("Progress",),
    "sweeps.result": ("SweepResult",),
    "sweeps.spec": ("SweepSpec",),
}
_MODULES = {name: module for module, names in _NAMES.items() for name in names}
__all__ = sorted(_MODULES)

spare_address_space()


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
