"""Trees → curves, importances, correlation and predictions, the same way for both engines.

The names load on first use, so that `measure.metrics` can be imported without Numba.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from experiments.measure.fit import Fit, Importance, fit_bytes, measure_fit, measure_grower

__all__ = ["Fit", "Importance", "fit_bytes", "measure_fit", "measure_grower"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(name)
    return getattr(import_module("experiments.measure.fit"), name)
