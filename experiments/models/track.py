"""Put an analyst's own fitted model beside the sweeps."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import pandas as pd

from experiments.data.sources import source_name
from experiments.models.choice import StoreLike
from experiments.models.estimators import check_estimator, settings_of
from experiments.models.given import Names, as_dataset, read_given
from experiments.models.labels import label_text
from experiments.models.membership import checked_grower
from experiments.models.peers import Peer, find_peer
from experiments.models.recipe import gives_back, recipe_of
from experiments.models.tracked import Tracked, log_tracked
from experiments.settings import Settings
from experiments.sweeps.job import prepare
from experiments.sweeps.lookup import as_store
from experiments.sweeps.result import SweepResult
from experiments.sweeps.spec import make_spec
from experiments.sweeps.threads import thread_count

GIVEN = "given to track"  # stands for the file names in the stored spec
UNNAMED = ("target", "the target")


def track(
    model: Any,
    X: Any,
    y: Any,
    X_test: Any = None,
    y_test: Any = None,
    *,
    name: str | None = None,
    target: str | None = None,
    feature_names: Sequence[str] | None = None,
    data_name: str | None = None,
    experiment: str | None = None,
    positive: Any = None,
    test_permutation: bool = False,
    store: StoreLike = None,
    jobs: int | None = None,
) -> SweepResult:
    """Measure a fitted RandomForest, ExtraTrees or Bagging of trees, and store it as a sweep of one run.

    `X` and `y` are what was given to `fit`, in the same order. If a stored sweep has the same split, the two are
    paired, and names that are not given here are taken from it. The model is left as it is.
    """
    threads, opened = thread_count(jobs), as_store(store)
    check_estimator(model)
    given = read_given(model, X, y, X_test, y_test)
    peer = find_peer(opened, given)
    features = _feature_names(model, X, peer) if feature_names is None else list(map(str, feature_names))
    names = Names(
        data=data_name or (peer.sweep.data_name if peer else source_name(pd.DataFrame())),
        target=target or _target_name(y, features, peer),
        features=features,
    )
    dataset = as_dataset(given._replace(rows=peer.rows) if peer else given, names)

    settings = settings_of(model)
    options = {
        "data": GIVEN,
        **({"test_file": GIVEN} if given.held_out.any() else {"test_size": 0}),
        **({"seed": int(model.random_state)} if isinstance(model.random_state, Integral) else {}),
        "name": name,
        "experiment": experiment or (peer.sweep.experiment if peer else None),
        "positive": None if positive is None else label_text(positive),
        "test_permutation": test_permutation,
    }
    job = prepare(make_spec(_nearest_sweep(settings) | options), dataset)
    table, recipe = job.bench.fold(0).table, recipe_of(model)
    tracked = Tracked(
        name=job.bench.spec.name or type(model).__name__ + (f" m={settings.m}" if settings.m < len(features) else ""),
        settings=settings,
        recipe=recipe,
        regrows=gives_back(recipe, model, table),
        grower=checked_grower(model, table),
    )
    return log_tracked(opened, job, tracked, threads)


def _feature_names(model: Any, X: Any, peer: Peer | None) -> list[str]:
    if hasattr(model, "feature_names_in_"):
        return list(model.feature_names_in_)
    if isinstance(X, pd.DataFrame):
        return list(map(str, X.columns))
    return list(peer.features) if peer and peer.features else [f"x{j}" for j in range(model.n_features_in_)]


def _target_name(y: Any, features: Sequence[str], peer: Peer | None) -> str:
    """The sweep's comes first, because runs share a chart only if their targets have one name."""
    own = y.columns[0] if isinstance(y, pd.DataFrame) else getattr(y, "name", None)
    theirs = peer.sweep.target if peer and peer.sweep.target not in UNNAMED else None
    choices = (theirs, own, *UNNAMED)
    return next(str(choice) for choice in choices if choice is not None and str(choice) not in features)


def _nearest_sweep(settings: Settings) -> dict[str, Any]:
    """Where a rerun with options starts from. Our ensembles always leave some rows out of bag."""
    same = ("trees", "engine", "criterion", "max_depth", "min_samples_leaf", "ccp_alpha", "class_weight")
    return {name: getattr(settings, name) for name in same} | {
        "models": settings.model,
        "m": settings.m if settings.model == "forest" else None,
        "max_samples": min(settings.max_samples, 1.0),
        "replace": settings.replace or settings.max_samples >= 1,
        "repeats": 1,
    }
