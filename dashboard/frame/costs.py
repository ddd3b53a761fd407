"""The cost of a miss that the visitor has typed, which every page and every export then goes by."""

from forestlab.conclusions.classes import positive_class
from forestlab.records import Run

from .view import View

COST_LIMITS = 0.001, 100_000


def asked_cost(view: View, run: Run) -> float | None:
    """For a miss of the run's own positive class, whichever class it was typed for. None leaves the run its rule."""
    classes = run.sweep.profile.classes
    if len(classes) != 2:
        return None
    ratio, other = view.number("cost_ratio", *COST_LIMITS), 1 - classes.index(positive_class(run))
    if view.text("class") == str(other) and (ratio := ratio or run.sweep.details.cost_ratio):
        return 1 / ratio
    return ratio
