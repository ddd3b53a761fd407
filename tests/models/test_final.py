import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier

import forestlab as fl
from forestlab.conclusions import choose_threshold, comparable_groups
from forestlab.store import open_store

pytestmark = pytest.mark.slow
FOREST = {"models": "forest", "m": "1,2", "trees": 20, "repeats": 2, "jobs": 1}


def table(rows=200, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(rows, 3)), columns=list("abc"))
    frame["who"], frame["day"] = np.arange(rows) // 4, pd.date_range(f"{2000 + seed}-01-01", periods=rows)
    return frame.assign(y=np.where(frame["a"] + random.normal(size=rows) > 0.8, "yes", "no"))


def plain(rows=200, seed=0):
    return table(rows, seed).drop(columns=["who", "day"])


def test_predict_names_its_model_and_all_rows_is_fitted_once(store, caplog):
    source, new = fl.sweep(plain(), "y", store=store, cost_ratio=5, **FOREST), plain(50, 1)
    run = source.recommended
    assert (
        fl.predict(source, new).attrs["model"].endswith(f"({run.run_id[:8]}), fitted on 160 of the 200 labelled rows.")
    )
    assert "160 of the 200 labelled rows. --all-rows" in caplog.text

    frame, sweeps = fl.predict(source, new, all_rows=True), len(store.sweeps())
    (final,) = (linked := fl.refit(source)).runs
    assert (frame.attrs["run_id"], frame.attrs["train_rows"]) == (final.run_id, 200)
    assert (final.name, final.settings, final.sweep.all_rows_of) == (f"{run.name}, all rows", run.settings, run.run_id)
    assert fl.refit(linked).runs[0].run_id == final.run_id and len(store.sweeps()) == sweeps
    assert frame.attrs["threshold"] == choose_threshold(final, 5).threshold != choose_threshold(run, 5).threshold
    by_hand = fl.sweep(plain(), "y", store=store, test_size=0, **FOREST | {"m": run.settings.m})
    assert frame["p_yes"].equals(fl.predict(by_hand, new)["p_yes"])
    np.testing.assert_array_equal(
        fl.estimator(source, all_rows=True).predict_proba(new[list("abc")])[:, 1], frame["p_yes"]
    )
    exported = fl.export(source, all_rows=True)
    assert exported.run_id == final.run_id and (exported.pipeline.predict(new) == frame["prediction"]).all()


def test_it_claims_no_test_error_and_is_no_rival_even_when_rerun(store):
    source = fl.sweep(plain(), "y", store=store, **FOREST)
    linked = fl.refit(source)
    again = fl.rerun(linked)
    assert again.identical and fl.refit(source).sweep_id == linked.sweep_id
    for final in (linked, again):
        assert not [name for name in [*final.runs[0].metrics, *final.sweep.metrics] if "test" in name]
        assert "no row is left to test it on" in final.answers[-2 if final is again else -1].sentence
        for own in (source, source.recommended):
            both = fl.compare(final, own).conclusions
            assert list(both.sides) == ["training rows", "all rows"]
            assert both.recommended_run_id == source.recommended.run_id
            assert final.runs[0].run_id not in [run.run_id for run in [*both.verdict.runs, *both.tuning["m"].runs]]
        assert len(comparable_groups([*source.runs, *final.runs])) == 2
    assert fl.rerun(linked, test_size=0.3).sweep.all_rows_of is None


@pytest.mark.parametrize(
    ("options", "part"),
    [
        ({"group": "who", "drop": "day"}, "oob"),
        ({"time": "day", "drop": "who"}, "forward"),
        ({"drop": "who,day", "independent": True, "resplit": True, "test_permutation": True}, "oob"),
        ({"drop": "who,day", "independent": True, "models": "boosting", "m": None}, "cv"),
    ],
)
def test_it_holds_rows_out_as_its_source_did(store, options, part):
    source = fl.sweep(table(), "y", store=store, **FOREST | options)
    assert fl.predict(source, table(20, 1), all_rows=True).attrs["train_rows"] == 200
    (final,) = fl.refit(source).runs
    assert final.sweep.split == source.sweep.split and f"{part}_error" in final.metrics
    assert not {"validations", "folds"} & set(final.sweep.tables)


def test_a_test_file_joins_the_training_rows(store):
    own, test = (plain(rows, seed).assign(site=f"site {seed}") for rows, seed in [(200, 0), (60, 1)])
    own.loc[:99, "site"] = "site 1"
    source = fl.sweep(own, "y", test_file=test, drop="site", store=store, **FOREST)
    assert fl.predict(source, test, all_rows=True).attrs["train_rows"] == 260
    linked = fl.refit(source)
    assert linked.table("predictions")["row"].nunique() == sum(linked.sweep.profile.class_counts) == 260
    assert fl.show(linked, by="site").subgroups.set_index("subgroup")["rows"].to_dict() == {
        "site 0": 100,
        "site 1": 160,
    }
    assert fl.rerun(linked).identical


def test_it_is_no_way_round_reveal(store):
    source = fl.sweep(plain(), "y", store=store, blind=True, **FOREST)
    with pytest.raises(fl.ForestlabError, match=r"is blind.*forestlab reveal"):
        fl.predict(source, plain(), all_rows=True)
    assert not store.refits(source.sweep)
    fl.reveal(source)
    assert fl.predict(source, plain(), all_rows=True).attrs["train_rows"] == 200


def test_a_tracked_forest_is_refitted_unless_its_rows_have_weights(store):
    X = plain()
    y, model = X.pop("y"), RandomForestClassifier(10, class_weight={"no": 1, "yes": 2}, random_state=0)
    parts = X[:150], y[:150], X[150:], y[150:]
    tracked = fl.track(model.fit(*parts[:2]), *parts, store=store)
    np.testing.assert_allclose(fl.predict(tracked, X, all_rows=True)["p_yes"], model.fit(X, y).predict_proba(X)[:, 1])
    again = fl.rerun(fl.refit(tracked))
    assert again.identical and again.runs[0].name == f"{tracked.runs[0].name}, all rows"
    weighted = fl.track(model.fit(*parts[:2], sample_weight=np.linspace(1, 2, 150)), *parts, store=store)
    with pytest.raises(fl.ForestlabError, match="a weight for each row"):
        fl.refit(weighted)


def test_it_is_deleted_restored_and_purged_with_its_source(tmp_path):
    store = open_store(tmp_path / "store")
    source = fl.sweep(plain(), "y", store=store, **FOREST)
    kept, discarded = (fl.refit(run, store=store).sweep_id for run in source.runs)

    def live():
        return {sweep.sweep_id for sweep in store.sweeps()} - {source.sweep_id}

    store.delete(discarded)
    for item in (source.sweep_id, source.runs[0].run_id):
        store.delete(item)
        assert not live()
        store.restore(item)
        assert live() == {kept}
    planned = fl.purge(source, dry_run=True)
    assert "the stored copy of the data" in planned.removed and "all rows (2)" in " ".join(planned.removed)
    assert not planned.left and not fl.purge(source).left
    assert not store.sweeps(deleted=True) and not list(tmp_path.rglob("*.parquet"))
