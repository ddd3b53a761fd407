"""The models that a forest is up against: a linear one and gradient boosting. Arrays in, scikit-learn models out."""

from collections.abc import Callable, Mapping

from forestlab.forest import TrainingSet
from forestlab.parameters import Settings
from forestlab.rivals.fitted import Rival, one_thread

__all__ = ["Rival", "fit_rival", "rival_bytes"]


def fit_rival(
    training: TrainingSet,
    settings: Settings,
    seed: int,
    tick: Callable[[], None] = lambda: None,
    settled: Mapping[str, float] | None = None,
) -> Rival:
    """The seed deals the folds that the model is tuned on. `tick` is called often, and may raise to cancel.

    Given what an earlier fit has `settled`, which is its `chosen`, nothing is tuned again.
    """
    # scikit-learn takes a second to import, which a sweep of forests alone need not pay.
    from forestlab.rivals.boosting import fit_boosting
    from forestlab.rivals.linear import fit_linear

    fit = {"linear": fit_linear, "boosting": fit_boosting}[settings.model]
    with one_thread():
        return fit(training, settings, seed, tick, settled or {})


def rival_bytes(n_rows: int, n_features: int, n_classes: int) -> int:
    """An upper estimate of one fit's peak: copies of the table, scores for each class, and ridge's decompositions."""
    return n_rows * (48 * n_features + 64 * max(n_classes, 1) + 100) + 64 * min(n_rows, 1_500) ** 2
