"""The native grower as scikit-learn estimators."""

import math
from collections.abc import Callable, Iterable
from functools import partial
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Tags, check_random_state, compute_sample_weight

# These have no public names. Our bound on scikit-learn's version covers them.
from sklearn.utils._param_validation import Interval, RealNotInt, StrOptions
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_consistent_length, check_is_fitted, column_or_1d, validate_data

from forestlab import forest
from forestlab.arrays import Features, Floats
from forestlab.data.encoding import encoded, level_order, target_transform
from forestlab.data.given import Encoding, Table, group_codes, learn_encoding
from forestlab.data.weighting import given_weights
from forestlab.errors import ForestlabError
from forestlab.explain.intervals import USUAL_LEVEL, Calibration
from forestlab.explain.shap import shap_values
from forestlab.forest import Batch, Grower, TrainingSet
from forestlab.forest.bags import draw_weighted_bags
from forestlab.forest.batch import find_leaves
from forestlab.io.frames import cell_text
from forestlab.limits import MAX_CLASSES, MAX_COLUMNS, MAX_ROWS
from forestlab.measure.fit import Fit, measure_grower
from forestlab.measure.importances import mean_decrease
from forestlab.measure.spread import mean_and_spread
from forestlab.memory import require_memory
from forestlab.parameters import MAX_TREES, Settings
from forestlab.profile import Column
from forestlab.spelling import m_values
from forestlab.weights import Weights
from forestlab.wording import listing

_COUNT, _SHARE = Interval(Integral, 1, None, closed="left"), Interval(RealNotInt, 0, 1, closed="right")
_TARGET = ""  # no column of X can have this name


class _Forest(BaseEstimator):
    """Once fitted, it is its `settings_`, its `encoding_` and its trees, in `batches_`."""

    __metadata_request__fit: ClassVar = {"groups": True}  # as the splitters do: ignoring groups is never meant
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_estimators": [Interval(Integral, 1, MAX_TREES, closed="both")],
        "max_features": [_COUNT, _SHARE, StrOptions({"sqrt", "log2", "p/3"}), None],
        "max_depth": [_COUNT, None],
        "min_samples_leaf": [_COUNT, Interval(RealNotInt, 0, 1, closed="neither")],
        "max_samples": [_COUNT, _SHARE, None],
        "bootstrap": ["boolean"],
        "ccp_alpha": [Interval(Real, 0, None, closed="left")],
        "oob_score": ["boolean", callable],
        "random_state": ["random_state"],
        "n_jobs": [Integral, None],
    }
    _usual_score: ClassVar[Callable[..., float]]
    _oob_name: ClassVar[str]

    def _keep_parameters(self, given: dict[str, Any]) -> None:
        for name in self._get_param_names():
            setattr(self, name, given[name])

    @classmethod
    def like(cls, settings: Settings, seed: int) -> Self:
        """An unfitted estimator with the parameters that come nearest to a run's settings."""
        bagged = settings.kind.has_oob
        parameters = vars(settings) | {
            "n_estimators": settings.trees if bagged else 1,
            "max_features": settings.m,
            "max_samples": float(settings.max_samples) if bagged and settings.max_samples != 1 else None,
            "bootstrap": bagged and settings.replace,
            "ccp_alpha": 0.0 if settings.ccp_alpha == "cv" else settings.ccp_alpha,
            "random_state": seed,
        }
        return cls(**{name: parameters[name] for name in cls._get_param_names() if name in parameters})

    def fit(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Self:
        """Grow the trees. Rows that share a label in `groups` are in or out of each bag together.

        `sample_weight` counts inside each tree and in the OOB figures, and not in drawing the bags. A row of weight 0
        is as good as absent.
        """
        self._validate_params()
        training, kept = self._training_set(X, y, groups, sample_weight)
        self._grow(training, self._settings(training))
        if self.oob_score and not kept.all():
            output = np.full((len(kept), *getattr(self, self._oob_name).shape[1:]), np.nan)
            output[kept] = getattr(self, self._oob_name)
            setattr(self, self._oob_name, output)
        return self

    def fit_as(self, settings: Settings, X: Any, y: ArrayLike) -> Self:
        """`fit` under a run's settings, which can also name a single tree or the other engine."""
        return self._grow(self._training_set(X, y, None, None)[0], settings)

    def holding(self, settings: Settings, encoding: Encoding, batches: Iterable[Batch]) -> Self:
        """Become the fitted estimator of trees that were grown elsewhere."""
        self.settings_, self.encoding_, self.batches_ = settings, encoding, list(batches)
        self.n_features_in_ = len(encoding.inputs)
        return self

    def encode(self, X: Any) -> Features:
        """The rows as the trees see them."""
        check_is_fitted(self)
        return self.encoding_.encode(self._table(X, reset=False))

    def apply(self, X: Any) -> NDArray[np.intp]:
        """The leaf of each row in each tree, as (rows, trees)."""
        rows = self.encode(X)
        return np.concatenate([find_leaves(batch, rows) for batch in self.batches_]).T.astype(np.intp)

    def predict_by_tree(self, X: Any) -> Floats:
        """Every tree's answer: (trees, rows) values, or (trees, rows, classes) probabilities."""
        rows = self.encode(X)
        values = [batch.value[find_leaves(batch, rows) + batch.starts[:-1, None]] for batch in self.batches_]
        return self._decoded(np.concatenate(values))

    def _explain(self, X: Any, outputs: ArrayLike = 0) -> pd.DataFrame:
        rows, profile = self.encode(X), self.encoding_.profile
        found = shap_values(self.batches_, rows, outputs, effective_n_jobs(self.n_jobs)).decoded(profile.target_column)
        table = found.table(profile.features)
        return table.set_axis(X.index) if isinstance(X, pd.DataFrame) else table

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of the fall in impurity (MDI). It favours columns with many values."""
        check_is_fitted(self)
        features, position = self.encoding_.profile.features, {name: i for i, name in enumerate(self.encoding_.inputs)}
        sources = [position[column.origin.name] for column in features]
        return np.bincount(sources, mean_decrease(self.batches_, len(features))).astype(float)

    def _table(self, X: Any, *, reset: bool) -> Table:
        if hasattr(X, "to_pandas"):
            X = X.to_pandas()
        if isinstance(X, pd.DataFrame) and X.size:
            validate_data(self, X, reset=reset, skip_check_array=True)
            return X
        if _holds_text(X):
            cells = validate_data(self, np.asarray(X, object), reset=reset, dtype=None, ensure_all_finite=False)
            return pd.DataFrame(cells).infer_objects()
        X = validate_data(self, X, reset=reset, accept_sparse="csr", dtype=float, ensure_all_finite="allow-nan")
        if sparse.issparse(X):
            require_memory(16 * math.prod(X.shape), "Making X dense")
            return X.toarray()
        return X

    def _training_set(
        self, X: Any, y: Any, groups: ArrayLike | None, sample_weight: ArrayLike | None
    ) -> tuple[TrainingSet, NDArray[np.bool_]]:
        """And which of the rows it holds."""
        for name in [name for name in vars(self) if name.endswith("_")]:  # left by an earlier fit
            delattr(self, name)
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        table = self._table(X, reset=True)
        if len(table) > MAX_ROWS or table.shape[1] > MAX_COLUMNS:
            raise ValueError(f"X may have {MAX_ROWS:,} rows and {MAX_COLUMNS:,} columns; its shape is {table.shape}.")
        target, values = self._read_target(y)
        check_consistent_length(table, values)
        codes = None if groups is None else group_codes(groups, len(values))
        weights: Weights = None
        kept = np.ones(len(values), bool)
        if sample_weight is not None:
            weights = given_weights(sample_weight, len(values), "sample_weight")
            if not (kept := weights > 0).all():
                table, values, weights = table[kept], values[kept], weights[kept]
                codes = None if codes is None else codes[kept]
        self.encoding_, matrix = learn_encoding(table, target)
        levels = [0 if column.ordered else len(column.levels) for column in self.encoding_.profile.features]
        return TrainingSet(matrix, values, len(target.levels), target.scale, codes, None, levels, weights), kept

    def _settings(self, training: TrainingSet) -> Settings:
        rows, p = training.X.shape
        m, leaf, share = self.max_features or p, self.min_samples_leaf, self.max_samples or 1.0
        if isinstance(share, Integral):
            units, noun = (training.groups.size, "groups") if training.groups else (rows, "rows")
            if int(share) > units:
                raise ValueError(f"max_samples is {share}, and there are only {units} {noun} to draw.")
            share = min((int(share) + 0.5) / units, 1.0)  # a bag's size is rounded down
        if self.oob_score and not self.bootstrap and share == 1:
            raise ValueError("oob_score needs rows out of the bag: set bootstrap=True, or max_samples below 1.")
        if isinstance(m, str):
            m = m_values(m, p)[0]
        return Settings(
            model="forest",
            trees=int(self.n_estimators),
            m=min(int(m), p) if isinstance(m, Integral) else max(1, int(m * p)),
            criterion="entropy" if self.criterion == "log_loss" else self.criterion,
            max_depth=self.max_depth,
            min_samples_leaf=int(leaf) if isinstance(leaf, Integral) else math.ceil(leaf * rows),
            ccp_alpha=float(self.ccp_alpha),
            max_samples=float(share),
            replace=bool(self.bootstrap),
            class_weight="balanced" if isinstance(getattr(self, "class_weight", None), str) else None,
        )

    def _grow(self, training: TrainingSet, settings: Settings) -> Self:
        state, threads = self.random_state, effective_n_jobs(self.n_jobs)
        seed = int(state if isinstance(state, Integral) else check_random_state(state).randint(2**31 - 1))
        grown = forest.grow(training, settings, seed, threads).grown(threads)
        batches = [batch.copy() for batch in grown]  # a batch is grown in room for the largest trees possible
        if self.oob_score:
            self._measure_out_of_bag(training, batches, seed, threads)
        return self.holding(settings, self.encoding_, batches)

    def _measure_out_of_bag(self, training: TrainingSet, batches: list[Batch], seed: int, threads: int) -> Fit:
        grower = Grower([partial(batches.__getitem__, index) for index in range(len(batches))])
        fit = measure_grower(training, grower, seed, X_test=training.X[:0], y_test=training.y[:0], threads=threads)
        if fit.oob is None:
            raise ValueError("No row was out of any bag, so oob_score needs more rows, groups or trees.")
        voted, output = ~np.isnan(fit.oob[:, 0]), self._decoded(fit.oob)
        truth = np.eye(training.outputs, dtype=bool)[training.y.astype(int)] if training.n_classes else training.y
        expected = self._answers(self._decoded(truth.reshape(fit.oob.shape)[voted]))
        score = self.oob_score if callable(self.oob_score) else type(self)._usual_score
        weighted = {} if training.weights is None else {"sample_weight": training.weights[voted]}
        self.oob_score_ = score(expected, self._answers(output[voted]), **weighted)
        self.oob_importances_ = fit.importances["oob_permutation"].value
        self.oob_importances_se_ = np.full(training.X.shape[1], fit.importances["oob_permutation"].se)
        setattr(self, self._oob_name, output)
        return fit

    def _mean(self, X: Any) -> Floats:
        rows = self.encode(X)
        return self._decoded(forest.predict(self.batches_, rows, effective_n_jobs(self.n_jobs)))

    def _read_target(self, y: Any) -> tuple[Column, Floats]:
        raise NotImplementedError

    def _decoded(self, output: Floats) -> Floats:
        """The trees' outputs, which are the last axis, as values in the target's units or by `classes_`."""
        raise NotImplementedError

    def _answers(self, decoded: Floats) -> NDArray[Any]:
        return decoded

    def predict(self, X: Any) -> NDArray[Any]:
        """The most probable class, or the trees' mean."""
        return self._answers(self._mean(X))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "batches_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "batches_" in state:  # joblib may hand over read-only maps, which compiled code does not take
            self.batches_ = [batch.copy() for batch in self.batches_]


def _holds_text(X: Any) -> bool:
    """As an array does that an imputer made of a table with text."""
    if not isinstance(X, list | np.ndarray) or np.asarray(X).dtype.kind not in "OU":
        return False
    return any(isinstance(cell, str) for cell in np.asarray(X, object).flat)


class ForestClassifier(ClassifierMixin, _Forest):
    """A random forest for classes, with the parameters of scikit-learn's `RandomForestClassifier`.

    X may be a DataFrame with text, categories, booleans, dates and missing cells. `class_weight="balanced"` weighs
    the classes within each bag, and a dict of weights sets each row's chance of being drawn.
    `oob_score=True` gives `oob_score_`, `oob_decision_function_`, and `oob_importances_` with `oob_importances_se_`:
    the rise in a tree's OOB error when a column is permuted.
    """

    _parameter_constraints: ClassVar = _Forest._parameter_constraints | {
        "criterion": [StrOptions({"gini", "entropy", "log_loss"})],
        "class_weight": [StrOptions({"balanced", "balanced_subsample"}), dict, None],
    }
    _usual_score, _oob_name = accuracy_score, "oob_decision_function_"

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_features: float | str | None = "sqrt",
        max_depth: int | None = None,
        min_samples_leaf: float = 1,
        max_samples: float | None = None,
        bootstrap: bool = True,
        class_weight: str | dict[Any, float] | None = None,
        ccp_alpha: float = 0.0,
        oob_score: bool | Callable[..., float] = False,
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def predict_proba(self, X: Any) -> Floats:
        """The mean of the leaves' class shares, with a column for each of `classes_`."""
        return self._mean(X)

    def predict_log_proba(self, X: Any) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def explain(self, X: Any, label: Any = None) -> pd.DataFrame:
        """Exact SHAP values: `base` and a `shap_<feature>` for each feature, which add up to a row's probability.

        It is the probability of `label`. By default that is the second of two `classes_`, and else the predicted one.
        """
        check_is_fitted(self)
        classes = self.classes_.tolist()
        if label is None:
            return self._explain(X, self._outputs[1 if len(classes) == 2 else self._mean(X).argmax(axis=1)])
        if label not in classes:
            raise ValueError(f"There is no class {label!r}. The classes are {listing(map(repr, classes))}.")
        return self._explain(X, self._outputs[classes.index(label)])

    def name_classes(self, labels: NDArray[Any]) -> None:
        """`labels` are in the order of the trees' outputs. scikit-learn needs them sorted."""
        self._outputs = np.argsort(labels)
        self.classes_, self.n_classes_ = labels[self._outputs], len(labels)

    def _read_target(self, y: Any) -> tuple[Column, Floats]:
        labels = column_or_1d(y, warn=True)
        if pd.isna(labels).any():
            raise ValueError("Input y contains NaN or another missing label. Leave those rows out.")
        check_classification_targets(check_array(labels, ensure_2d=False, dtype=None, input_name="y"))
        classes, codes = np.unique(labels, return_inverse=True)
        if len(classes) > MAX_CLASSES:
            raise ValueError(f"y has {len(classes):,} classes, and the limit is {MAX_CLASSES:,}.")
        # The classes' order breaks ties between splits, so the trees take them in a sweep's.
        texts = list(map(cell_text, classes.tolist()))
        is_ordered = getattr(getattr(y, "dtype", None), "ordered", False)
        keys = y.dtype.categories.get_indexer(classes) if is_ordered else list(map(level_order, texts))
        order = sorted(range(len(classes)), key=keys.__getitem__)
        self.name_classes(classes[order])
        target = Column(name=_TARGET, role="target", levels=tuple(texts[k] for k in order))
        return target, self._outputs[codes].astype(float)

    def _grow(self, training: TrainingSet, settings: Settings) -> Self:
        if isinstance(self.class_weight, dict):
            if training.groups or not settings.replace:
                raise ValueError(
                    "A dict of class weights sets each row's chance of being drawn, so it needs bootstrap=True and "
                    "no groups. Use class_weight='balanced'."
                )
            weights = np.empty(self.n_classes_)
            weights[self._outputs] = compute_sample_weight(self.class_weight, self.classes_)
            if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
                raise ValueError(f"Class weights must be finite, from 0 and not all 0; got {self.class_weight}.")
            training.bags = partial(draw_weighted_bags, weights[training.y.astype(int)])
        return super()._grow(training, settings)

    def _decoded(self, output: Floats) -> Floats:
        return output.take(self._outputs, axis=-1)

    def _answers(self, decoded: Floats) -> NDArray[Any]:
        return self.classes_[decoded.argmax(axis=1)]


class ForestRegressor(RegressorMixin, _Forest):
    """A random forest for numbers, with the parameters of scikit-learn's `RandomForestRegressor`.

    X may be a DataFrame with text, categories, booleans, dates and missing cells. A split chooses among a third of
    the columns by default, and not among all.
    `oob_score=True` gives `oob_score_`, `oob_prediction_`, and `oob_importances_` with `oob_importances_se_`: the
    rise in a tree's OOB squared error when a column is permuted. It also makes `predict_interval` available.
    """

    _parameter_constraints: ClassVar = _Forest._parameter_constraints | {"criterion": [StrOptions({"squared_error"})]}
    _usual_score, _oob_name = r2_score, "oob_prediction_"

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_features: float | str | None = "p/3",
        max_depth: int | None = None,
        min_samples_leaf: float = 1,
        max_samples: float | None = None,
        bootstrap: bool = True,
        ccp_alpha: float = 0.0,
        oob_score: bool | Callable[..., float] = False,
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def explain(self, X: Any) -> pd.DataFrame:
        """Exact SHAP values: `base` and a `shap_<feature>` for each feature, which add up to a row's prediction."""
        return self._explain(X)

    def predict_interval(self, X: Any, level: float = USUAL_LEVEL) -> Floats:
        """(rows, 2): the ends of intervals that hold this share of new targets, wider where the trees disagree."""
        rows = self.encode(X)
        if not hasattr(self, "calibration_"):
            raise ValueError("Intervals are calibrated on the OOB errors. Fit with oob_score=True.")
        mean, spread = mean_and_spread(self.batches_, rows, effective_n_jobs(self.n_jobs))
        scale = self.encoding_.profile.target_column.scale
        try:
            return np.column_stack(self.calibration_.bounds(self._decoded(mean), spread * scale, level))
        except ForestlabError as error:
            raise ValueError(str(error)) from None

    def _measure_out_of_bag(self, training: TrainingSet, batches: list[Batch], seed: int, threads: int) -> Fit:
        fit = super()._measure_out_of_bag(training, batches, seed, threads)
        spread = fit.spread["oob"] * training.target_scale if fit.spread else None
        groups = training.groups.of_row if training.groups else None
        self.calibration_ = Calibration.of(
            self._decoded(training.y[:, None]), self.oob_prediction_, spread, groups, training.weights
        )
        return fit

    def _read_target(self, y: Any) -> tuple[Column, Floats]:
        values = column_or_1d(check_array(y, ensure_2d=False, dtype=float, input_name="y"), warn=True)
        offset, scale = target_transform(values)
        target = Column(name=_TARGET, role="target", offset=offset, scale=scale)
        return target, encoded(values, target)

    def _decoded(self, output: Floats) -> Floats:
        target = self.encoding_.profile.target_column
        return output[..., 0] * target.scale + target.offset
