"""Put an analyst's own fitted model beside the sweeps, as a sweep of one run, and rerun it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from forestlab.arrays import Floats
from forestlab.data.dataset import Dataset
from forestlab.errors import ForestlabError
from forestlab.forest import Grower
from forestlab.io.sources import source_name
from forestlab.measure.fit import Fit, measure_grower
from forestlab.memory import thread_count
from forestlab.models.decision import label_text
from forestlab.models.fitted import check_estimator, checked_grower, settings_of
from forestlab.models.outside import track_predictions
from forestlab.models.recipes import (
    DOCUMENT,
    NO_REGROWTH,
    Recipe,
    gives_back,
    grow_recipe,
    on_more_rows,
    recipe_of,
    stored_recipe,
)
from forestlab.models.user_rows import Names, Peer, as_dataset, find_peer, read_user_rows
from forestlab.models.user_ties import with_ties, with_weights
from forestlab.parameters import Settings, as_options
from forestlab.profile import DataProfile, Notice
from forestlab.records import ALL_ROWS, Run
from forestlab.store import Store
from forestlab.sweeps.fitting import Repeat, join_repeats
from forestlab.sweeps.lookup import Id, Located, StoreLike, as_store, refuse_outside, stored_spec
from forestlab.sweeps.outputs import fit_metrics, fit_tables
from forestlab.sweeps.plan import Plan, prepare
from forestlab.sweeps.rerun import FILES, LABELS, links, rerun, varied
from forestlab.sweeps.result import SweepResult
from forestlab.sweeps.runner import Runner, log_single_run
from forestlab.sweeps.spec import SweepSpec, make_spec
from forestlab.weights import at
from forestlab.wording import listed

WITHHELD, PARTIAL = "oob_withheld", "oob_partial"
OF_THE_MODEL = (WITHHELD, PARTIAL, "no_regrowth")
LOW_COVERAGE = 0.9
# Options that change what is measured, and not the model.
MEASURING = {*LABELS, "positive", "test_permutation"}
GIVEN = "given to track"  # stands for the file names in the stored spec
UNNAMED = ("target", "the target")


def honest_oob(fit: Fit, y: Floats, profile: DataProfile, name: str) -> tuple[Fit, list[Notice]]:
    """The fit as it may be shown, and the reason for anything taken out. `y` is the training rows' target."""
    if fit.oob is None:
        message = (
            f"{name} has no OOB figures: it was fitted without a bootstrap, so every tree saw every row. "
            "Fit it with bootstrap=True, or judge it by its test rows."
        )
        return fit, [Notice(kind=WITHHELD, message=message)]
    if (validation := profile.validation).kind != "rows" or validation.copies:
        seen = {"groups": f"others of its {validation.column!r}", "time": "later rows", "rows": "its copies"}
        message = (
            f"The OOB figures of {name} are withheld: its bags drew single rows, so a row that is out of bag is "
            f"predicted by trees that saw {seen[validation.kind]}. Judge it by its test rows, or rerun it with other "
            "settings for a sweep that holds rows out properly."
        )
        return fit.without_oob(), [Notice(kind=WITHHELD, message=message)]
    if not profile.classes:
        return fit, []
    codes, labels = y.astype(np.intp), np.array(profile.classes, dtype=object)
    rows = np.bincount(codes, minlength=len(labels))
    voted = np.bincount(codes[~np.isnan(fit.oob[:, 0])], minlength=len(labels))
    remedy = 'Weights, class_weight="balanced" and too few trees do this; use "balanced_subsample" or more trees.'
    if (never := (rows > 0) & (voted == 0)).any():
        message = (
            f"The OOB figures of {name} are withheld: no row of class {listed(labels[never], 4)} was ever out of bag, "
            f"so they would ignore its errors. {remedy}"
        )
        return fit.without_oob(), [Notice(kind=WITHHELD, message=message)]
    worst = int(np.argmin(np.where(rows > 0, voted / rows.clip(min=1), 1)))
    if voted[worst] < LOW_COVERAGE * rows[worst]:
        message = (
            f"Only {voted[worst]:,} of the {rows[worst]:,} training rows of class {labels[worst]!r} were ever out of "
            f"bag in {name}, so its OOB figures count that class too little. {remedy}"
        )
        return fit, [Notice(kind=PARTIAL, message=message)]
    return fit, []


@dataclass(frozen=True, kw_only=True)
class Tracked:
    name: str
    settings: Settings
    recipe: Recipe
    regrows: bool
    grower: Grower


def log_tracked(store: Store, plan: Plan, model: Tracked, threads: int, **links: Any) -> SweepResult:
    """Nothing is written until every tree has been checked and measured."""
    inputs, spec = plan.inputs, plan.inputs.spec
    fold = inputs.fold(0)
    fit = measure_grower(
        fold.training,
        model.grower,
        spec.seed,
        X_test=fold.X_test,
        y_test=inputs.dataset.y[fold.split.test],
        weights_test=at(inputs.weights, fold.split.test),
        threads=threads,
        test_permutation=spec.test_permutation,
    )
    del fit.scalars["fit_seconds"]  # it timed the reading of the trees
    fit, notices = honest_oob(fit, fold.training.y, inputs.profile, model.name)
    if not model.regrows:
        notices.append(Notice(kind="no_regrowth", message=f"{model.name} is measured in full. {NO_REGROWTH}"))
    repeat = Repeat(fit_metrics(fit, inputs, fold.split), fit_tables(fit, inputs, fold.split, 0))
    result = replace(join_repeats(model.settings, [repeat], spec.seed), name=model.name)

    about = {
        "report": inputs.profile.model_copy(update={"notices": (*inputs.profile.notices, *notices)}),
        "estimator": {"class": model.recipe["class"], "params": model.recipe["params"], "regrows": model.regrows},
    }
    return log_single_run(
        store,
        plan,
        result,
        plan.details().model_copy(update=about),
        documents={DOCUMENT: model.recipe},
        grower=model.grower,
        name=spec.name or model.name,
        experiment=spec.experiment or inputs.profile.name,
        **links,
    )


def _of_the_data(profile: DataProfile) -> DataProfile:
    notices = tuple(notice for notice in profile.notices if notice.kind not in OF_THE_MODEL)
    return profile.model_copy(update={"notices": notices})


def _log_again(store: Store, run: Run, plan: Plan, recipe: Recipe, threads: int, **links: Any) -> SweepResult:
    grower, name = grow_recipe(recipe, plan.inputs.fold(0).training), run.name.removesuffix(ALL_ROWS)
    model = Tracked(name=name, settings=run.settings, recipe=recipe, regrows=True, grower=grower)
    return log_tracked(store, plan, model, threads, **links)


def refit_tracked(store: Store, run: Run, spec: SweepSpec, dataset: Dataset, threads: int, **links: Any) -> SweepResult:
    """The analyst's model on a data set that goes on from its training rows."""
    plan = prepare(spec, replace(dataset, profile=_of_the_data(dataset.profile)))
    recipe = on_more_rows(stored_recipe(store, run.sweep), plan.inputs.fold(0).training, run.sweep.details.n_train)
    return _log_again(store, run, plan, recipe, threads, **links)


def rerun_tracked(
    runner: Runner, store: Store, source: Located, options: Mapping[str, Any], top: int | None
) -> SweepResult:
    """A plain rerun fits the analyst's model again. Options that change the model give a sweep of ours on its rows."""
    refuse_outside(source)
    details = source.sweep.details
    plain = details.model_copy(update={"report": _of_the_data(details.report)})
    sweep = replace(source.sweep, load_details=lambda: plain)
    original = stored_spec(sweep)
    spec = varied(original, options)
    changed = {name for name, value in spec if value != getattr(original, name)}
    if top is not None or changed - MEASURING or any(options.get(name) for name in FILES):
        return rerun(runner, store, Located(sweep, source.runs, None), options, top)

    if not source.runs:
        raise ForestlabError(f"{source.id[:8]} has no finished run to repeat. Call track on the model again.")
    recipe, plan, (run,) = stored_recipe(store, sweep), prepare(spec, store.dataset(sweep)), source.runs
    kind = "variation" if changed.difference(LABELS) else "repeat"
    return _log_again(store, run, plan, recipe, thread_count(runner.jobs), **links(source, kind))


def track(
    model: Any = None,
    X: Any = None,
    y: Any = None,
    X_test: Any = None,
    y_test: Any = None,
    *,
    sweep: Id | None = None,
    out_of_fold: Any = None,
    name: str | None = None,
    target: str | None = None,
    feature_names: Sequence[str] | None = None,
    data_name: str | None = None,
    experiment: str | None = None,
    positive: Any = None,
    groups: Any = None,
    times: Any = None,
    weight: Any = None,
    independent: bool = False,
    test_permutation: bool = False,
    store: StoreLike = None,
    jobs: int | None = None,
) -> SweepResult:
    """Measure a fitted RandomForest, ExtraTrees or Bagging of trees, and store it as a sweep of one run.

    `X` and `y` are what was given to `fit`, in the same order. If a stored sweep has the same split, the two are
    paired, and names that are not given here are taken from it. The model is left as it is.
    `groups` and `times` name a feature, or give a value for each row of `X` and then `X_test`. `weight`
    gives such values too, and weighs every figure whether or not the model was fitted with it.

    With `sweep`, give any model's predictions for `split(sweep).X_test` in the model's place: values, labels or
    probabilities. `out_of_fold` holds those for training rows that it did not see.
    """
    threads, opened = thread_count(jobs), as_store(store, sweep)
    if sweep is not None:
        the_sweeps = X, y, X_test, y_test, groups, times, weight, target, feature_names, data_name, positive
        if any(each is not None for each in the_sweeps):
            raise ForestlabError("With sweep=, the rows and names are the sweep's. Give only predictions and a name.")
        return track_predictions(opened, sweep, model, out_of_fold, name, experiment)
    if X is None or y is None or out_of_fold is not None:
        raise ForestlabError("Give track a fitted forest with its X and y, or any model's predictions with sweep=.")
    check_estimator(model)
    user_rows = read_user_rows(model, X, y, X_test, y_test)
    peer = find_peer(opened, user_rows)
    features = _feature_names(model, X, peer) if feature_names is None else list(map(str, feature_names))
    names = Names(
        data=data_name or (peer.sweep.data_name if peer else source_name(pd.DataFrame())),
        target=target or _target_name(y, features, peer),
        features=features,
    )
    dataset = as_dataset(user_rows._replace(rows=peer.rows) if peer else user_rows, names)
    dataset = with_ties(dataset, peer and peer.dataset, groups=groups, times=times, independent=independent)

    dataset = dataset if weight is None else with_weights(dataset, weight)
    settings = settings_of(model)
    options = {
        "data": GIVEN,
        **({"test_file": GIVEN} if user_rows.held_out.any() else {"test_size": 0}),
        **({"seed": int(model.random_state)} if isinstance(model.random_state, Integral) else {}),
        "name": name,
        "experiment": experiment or (peer.sweep.experiment if peer else None),
        "positive": None if positive is None else label_text(positive),
        "test_permutation": test_permutation,
        "independent": independent,
        "weight": dataset.profile.options.weight,
    }
    plan = prepare(make_spec(_nearest_sweep(settings) | options), dataset)
    training, recipe = plan.inputs.fold(0).training, recipe_of(model)
    tracked = Tracked(
        name=plan.inputs.spec.name or type(model).__name__ + (f" m={settings.m}" if settings.m < len(features) else ""),
        settings=settings,
        recipe=recipe,
        regrows=gives_back(recipe, model, training),
        grower=checked_grower(model, training),
    )
    return log_tracked(opened, plan, tracked, threads)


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
    return as_options(settings) | {
        "max_samples": min(settings.max_samples, 1.0),
        "replace": settings.replace or settings.max_samples >= 1,
        "repeats": 1,
    }
