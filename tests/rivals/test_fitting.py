from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_info, threadpool_limits

from forestlab.forest import TrainingSet
from forestlab.parameters import Settings
from forestlab.rivals import fit_rival, linear
from forestlab.rivals.fitted import outputs, tuning_folds
from forestlab.sweeps.fitting import fit_predictor

pytestmark = pytest.mark.filterwarnings("error")
both = pytest.mark.parametrize("model", ["linear", "boosting"])


def table(rows=300, classes=0, p=4, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, p)).astype(np.float32)
    y = X[:, 0] - X[:, 1] + 0.5 * random.normal(size=rows)
    return X, np.digitize(y, np.quantile(y, np.arange(1, classes) / classes)) if classes else y


def fit(model, X, y, classes=0, class_weight=None, **ties):
    settings = Settings(model=model, m=X.shape[1], class_weight=class_weight)
    return fit_rival(TrainingSet(X, y, classes, **ties), settings, 1)


@pytest.mark.parametrize(
    ("classes", "weight", "p", "exact"),
    [(0, None, 4, 1500), (0, None, 90, 1500), (0, None, 4, 0), (2, None, 4, 0), (2, "balanced", 4, 0), (3, None, 4, 0)],
)
def test_the_linear_model_is_the_one_that_scikit_learn_fits(classes, weight, p, exact, monkeypatch):
    monkeypatch.setattr(linear, "EXACT_UP_TO", exact)
    X, y = table(80, classes, p)
    y = y * (X[:, 2] > -0.5) if weight else y
    rival = fit("linear", X, y, classes, weight)
    terms = rival.pipeline["prepare"].transform(X)
    oracle = clone(rival.pipeline["model"]).set_params(tol=1e-9, max_iter=5000).fit(terms, y)
    np.testing.assert_allclose(rival(X), outputs(oracle, terms), atol=0.01)


def test_noise_gets_a_stronger_penalty_and_fewer_rounds_than_signal():
    X, y = table(p=10)
    noise = np.random.default_rng(1).normal(size=len(y))
    assert fit("linear", X, noise).chosen["penalty"] > 10 * fit("linear", X, y).chosen["penalty"]
    assert 3 * fit("boosting", X, noise).chosen["rounds_kept"] < fit("boosting", X, y).chosen["rounds_kept"]


def test_a_wild_cell_does_not_spoil_the_linear_model_and_a_true_tail_is_followed():
    (X, y), (new, truth) = table(), table(seed=1)
    X[0, 0] = new[0, 1] = 1e9
    assert np.mean((fit("linear", X, y)(new)[:, 0] - truth) ** 2) < 0.6
    tail = np.exp(3 * table()[0][:, :1])
    assert fit("linear", tail, 2 * tail[:, 0])(np.float32([[1e5]]))[0, 0] == pytest.approx(2e5, rel=0.01)


def test_boosting_is_no_worse_than_scikit_learns_defaults():
    (X, y), (new, truth) = table(600), table(2000, seed=1)
    theirs = HistGradientBoostingRegressor().fit(X, y).predict(new)
    assert np.mean((fit("boosting", X, y)(new)[:, 0] - truth) ** 2) < np.mean((theirs - truth) ** 2)


@both
def test_hundreds_of_unordered_levels_and_telling_gaps_are_learnt(model):
    random = np.random.default_rng(0)
    level = np.minimum(random.geometric(0.012, 5000) - 1, 399)
    gap = random.random(5000) < 0.3
    y = random.normal(size=400)[level] + 2 * gap
    X = np.column_stack([level, np.where(gap, np.nan, random.normal(size=5000))]).astype(np.float32)
    assert len(np.unique(level[:4000])) > 255
    rival = fit(model, X[:4000], y[:4000], levels=[400, 0])
    assert np.mean((rival(X[4000:])[:, 0] - y[4000:]) ** 2) < 0.2 * y.var()
    assert np.isfinite(rival(np.float32([[np.nan, np.nan], [1000, 0]]))).all()


@both
@pytest.mark.parametrize("rows", [2, 5, 60])
@pytest.mark.parametrize("classes", [0, 2, 4])
def test_empty_and_constant_columns_tiny_tables_and_absent_classes(model, rows, classes):
    X, y = table(rows, min(classes, 2))
    X[:, 2], X[:, 3] = np.nan, 7
    y = y * (classes - 1) if classes else y
    output = fit(model, X, y, classes, "balanced" if classes else None, levels=[0, 0, 3, 0])(table(9)[0])
    assert output.shape == (9, max(classes, 1)) and np.isfinite(output).all()
    if classes == 4 and rows == 60:
        assert set(output.argmax(axis=1)) == {0, 3} and output[:, 1:3].max() < 0.05


@both
def test_a_rare_class_is_ranked_and_weights_find_more_of_it(model):
    (X, y), (new, truth) = table(500), table(3000, seed=1)
    plain, weighted = (fit(model, X, y > 2.8, 2, weight)(new) for weight in (None, "balanced"))
    assert roc_auc_score(truth > 2.8, plain[:, 1]) > 0.9
    assert weighted[truth > 2.8, 1].mean() > plain[truth > 2.8, 1].mean() + 0.1


@both
def test_tuning_does_not_learn_from_a_groups_own_rows(model):
    random = np.random.default_rng(0)
    groups = np.arange(400) // 10
    X, y = random.normal(size=(40, 60)).astype(np.float32)[groups], random.normal(size=40)[groups]
    leaky, honest = (np.nanmean((fit(model, X, y, groups=own).held_out[:, 0] - y) ** 2) for own in (None, groups))
    assert leaky < 0.1 * y.var() < 0.6 * y.var() < honest
    assert fit(model, X, y, groups=np.zeros(400))(X).shape == (400, 1)


def test_along_time_the_latest_rows_tune_and_the_model_still_learns_from_them():
    X, y = table(12_000)
    times = np.arange(12_000)
    ((earlier, later),) = tuning_folds(TrainingSet(X, y, 0, times=times), 1)
    assert earlier.max() < later.min() and later.max() == 11_999
    X[:, 3] = times >= 11_000
    rival = fit("boosting", X, y + 5 * X[:, 3], times=times)
    assert np.mean(rival(X[11_000:])[:, 0] - y[11_000:]) > 4


@both
def test_threads_change_no_number_and_their_limits_are_restored(model):
    X, y = table(400, 3, p=12)
    alone = fit(model, X, y, 3)(X)
    with threadpool_limits(2), ThreadPoolExecutor(2) as pool:
        before = threadpool_info()
        together = list(pool.map(lambda _: fit(model, X, y, 3)(X), range(2)))
        assert threadpool_info() == before
    assert all(np.array_equal(alone, each) for each in together)


@pytest.mark.parametrize("model", ["tree", "forest", "linear", "boosting"])
def test_one_function_fits_every_kind_and_can_be_cancelled(model):
    X, y = table(classes=2)
    training, settings = TrainingSet(X, y, 2), Settings(model=model, m=4, trees=5 if model == "forest" else 1)
    assert np.mean(fit_predictor(training, settings, 0)(X).argmax(axis=1) == y) > 0.85

    def stop():
        raise InterruptedError

    with pytest.raises(InterruptedError):
        fit_predictor(training, settings, 0, tick=stop)(X)
