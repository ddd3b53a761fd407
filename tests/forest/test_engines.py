import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
from sklearn.ensemble import BaggingClassifier, BaggingRegressor, RandomForestClassifier, RandomForestRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from forestlab.forest import TrainingSet, predict
from forestlab.forest.sklearn_engine import from_estimator
from tests.forest.models import batches, fit, problem

SAME_AS = [
    (3, {"m": 2}, RandomForestClassifier(max_features=2)),
    (0, {"m": 2, "min_samples_leaf": 3}, RandomForestRegressor(max_features=2, min_samples_leaf=3)),
    (2, {"model": "bagging"}, BaggingClassifier(DecisionTreeClassifier())),
    (0, {"model": "bagging", "ccp_alpha": 0.05}, BaggingRegressor(DecisionTreeRegressor(ccp_alpha=0.05))),
    (2, {"m": 2, "class_weight": "balanced"}, RandomForestClassifier(class_weight="balanced_subsample")),
    (
        2,
        {"m": 3, "replace": False, "max_samples": 0.632},
        BaggingClassifier(DecisionTreeClassifier(max_features=3), bootstrap=False, max_samples=0.632),
    ),
]
pytestmark = pytest.mark.slow


def output_of(model, X):
    return model.predict_proba(X) if hasattr(model, "classes_") else model.predict(X)[:, None]


@pytest.mark.parametrize(("n_classes", "options", "model"), SAME_AS)
def test_the_sklearn_engine_grown_in_batches_is_the_notebooks_model(n_classes, options, model):
    training, X_test, _ = problem(n_classes, missing=0.1)
    grown = batches(training, 7, engine="sklearn", trees=60, **options)
    model.set_params(n_estimators=60, random_state=7).fit(training.X, training.y)
    assert len(grown) > 1
    assert np.allclose(predict(grown, X_test), output_of(model, X_test), rtol=1e-13, atol=1e-13)


@pytest.mark.parametrize("options", [{"max_features": 0.5}, {"bootstrap_features": True}, {}])
def test_a_fitted_models_feature_subsets_are_mapped(options):
    training, X_test, _ = problem(3)
    model = BaggingClassifier(random_state=0, **options).fit(training.X, training.y)
    grown = [batch() for batch in from_estimator(model, training).batches]
    assert np.allclose(predict(grown, X_test), model.predict_proba(X_test))


@pytest.mark.parametrize("options", [{}, {"engine": "sklearn"}, {"engine": "sklearn", "model": "bagging"}])
def test_a_class_absent_from_training_gets_no_votes(options):
    training, X_test, _ = problem(2)
    shares = predict(batches(TrainingSet(training.X, 2 * training.y, 3), **options), X_test)
    assert (shares[:, 1] == 0).all()
    assert np.allclose(shares.sum(axis=1), 1)


@pytest.mark.parametrize("engine", ["native", "sklearn"])
@pytest.mark.parametrize("n_classes", [0, 3])
def test_results_do_not_depend_on_threads_or_on_later_trees(engine, n_classes):
    data = problem(n_classes, rows=3000, missing=0.05)
    options = {"engine": engine, "m": 2, "max_depth": 4}
    one, three = (fit(*data, trees=80, threads=threads, **options) for threads in (1, 3))
    np.testing.assert_equal((one.curves, one.importances, one.oob), (three.curves, three.importances, three.oob))
    fewer = fit(*data, trees=41, **options)
    np.testing.assert_equal(fewer.curves, {name: curve[:41] for name, curve in one.curves.items()})


@pytest.mark.parametrize(("n_classes", "options"), [(0, {}), (2, {}), (4, {"criterion": "entropy"})])
def test_the_engines_agree_within_seed_noise(n_classes, options):
    data = problem(n_classes, rows=250, missing=0.1)

    def figures(engine):
        fits = [fit(*data, seed=seed, engine=engine, trees=25, m=2, **options) for seed in range(8)]
        return np.array([[f.curves["oob_loss"][-1], f.scalars["leaves"], *f.importances["mdi"].value] for f in fits])

    native, sklearn = figures("native"), figures("sklearn")
    noise = np.sqrt((native.var(axis=0, ddof=1) + sklearn.var(axis=0, ddof=1)) / 8)
    assert (np.abs(native.mean(axis=0) - sklearn.mean(axis=0)) < 4 * noise).all()


def test_a_table_survives_pickling_for_a_cluster():
    training, X_test, _ = problem(3)
    expected = predict(batches(training), X_test)
    assert np.array_equal(predict(batches(pickle.loads(pickle.dumps(training))), X_test), expected)


def test_compiled_code_is_announced_once_and_cached_outside_the_package(tmp_path):
    script = "from tests.forest.models import *; t, X, y = problem(2); from forestlab.forest import predict;"
    script += "predict(batches(t, engine='sklearn', trees=1), X)"
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    first, second = (
        subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True, check=True)
        for _ in range(2)
    )
    assert first.stderr.count("Compiling") == 1
    assert list(tmp_path.rglob("*.nbc"))
    assert "Compiling" not in second.stderr
