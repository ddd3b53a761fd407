"""Grouped and time-ordered tables, from a sweep to its model."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

import forestlab as fl
from tests.data.tied_tables import visits, walk

pytestmark = pytest.mark.slow
SMALL = {"models": "tree,forest", "m": 2, "trees": 20, "repeats": 1, "jobs": 1}
TABLES = {"groups": visits(60), "time": walk(1300, freq="7h")}


@pytest.fixture(scope="module", params=TABLES)
def kind(request):
    return request.param


@pytest.fixture(scope="module")
def result(kind, store):
    return fl.sweep(TABLES[kind], "y", store=store, **SMALL)


def forest(result):
    return next(run for run in result.runs if run.settings.model == "forest")


def notices(result):
    return {notice.kind for notice in result.sweep.profile.notices}


@pytest.mark.parametrize("engine", ["native", "sklearn"])
def test_the_default_error_is_honest_and_reruns_identically(kind, engine, store):
    honest = fl.sweep(TABLES[kind], "y", store=store, engine=engine, **SMALL)
    assert honest.to_json()["validation"]["kind"] == kind
    assert fl.rerun(honest, jobs=1).identical
    plain = fl.rerun(honest, independent=True, jobs=1)
    assert plain.sweep.profile.validation.kind == "rows"
    for ours, flattered in zip(honest.runs, plain.runs, strict=True):
        assert ours.metrics["test_error"] > 2 * flattered.metrics["test_error"]
    assert ("oob_error" in forest(honest).metrics) == (kind == "groups")


def test_one_way_of_holding_out_replaces_another(store):
    plain = fl.sweep(TABLES["groups"], "y", store=store, independent=True, features="patient_id,a,b", **SMALL)
    grouped = fl.rerun(plain, group="patient_id", jobs=1)
    assert (grouped.sweep.profile.validation.column, grouped.sweep.details.features) == ("patient_id", ("a", "b"))
    assert fl.rerun(grouped, time="c", jobs=1).sweep.profile.validation.other.column == "patient_id"


def test_a_blind_sweep_is_revealed(kind, result, store):
    blind = fl.sweep(TABLES[kind], "y", store=store, blind=True, **SMALL)
    assert "test_error" not in forest(blind).metrics
    revealed = fl.reveal(blind, jobs=1)
    assert revealed.identical
    assert forest(revealed).metrics["test_error"] == forest(result).metrics["test_error"]


def test_an_interrupted_sweep_is_resumed(result, store):
    def interrupt(state):
        if state.sweep_id:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fl.rerun(result, progress=interrupt, jobs=1)
    assert store.sweeps()[0].status == "interrupted"
    assert fl.resume(store.sweeps()[0].sweep_id, store=store, jobs=1).identical


def test_a_cluster_gives_the_same_numbers(result):
    distributed = pytest.importorskip("distributed")
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, **local) as cluster:
        assert fl.rerun(result, scheduler=cluster.scheduler_address).identical


def test_the_exported_model_predicts_the_same(kind, result, store):
    table = TABLES[kind]
    for run in result.runs:
        predicted = fl.predict(run.run_id, table, store=store, jobs=1)
        exported = fl.export(run.run_id, store=store, jobs=1)
        pd.testing.assert_series_equal(
            pd.Series(exported.pipeline.predict(table)), predicted["prediction"], check_names=False, check_dtype=False
        )
    if kind == "groups":
        assert predicted["patient_id"].tolist() == table["patient_id"].tolist()
    else:
        assert list(exported.inputs) == ["date", "a"]
        assert predicted.attrs["notices"][0].startswith("260 of 1,300 rows lie beyond the training rows")
        assert not fl.predict(result, table[:1040], jobs=1).attrs["notices"]


def test_a_calendar_part_serves_without_its_date(store):
    table = TABLES["time"].assign(y=lambda rows: rows.y + 20 * rows.date.dt.month)
    result = fl.sweep(table, "y", store=store, features="date (month),date (hour)", **SMALL)
    new = pd.DataFrame({"date": ["2023-04-05 07:00", None, "1969-12-31 23:30"]})
    assert np.allclose(fl.export(result, jobs=1).pipeline.predict(new), fl.predict(result, new, jobs=1)["prediction"])


def track(table, train, store, **options):
    X, y = table.drop(columns=["y", "patient_id", "date"], errors="ignore"), table["y"]
    model = (RandomForestRegressor if y.dtype == float else RandomForestClassifier)(10, random_state=0)
    model.fit(X.loc[train], y.loc[train])
    return fl.track(model, X.loc[train], y.loc[train], X.drop(train), y.drop(train), store=store, jobs=1, **options)


def test_a_tracked_model_takes_its_ties_from_a_sweep_of_the_same_split(kind, result, store):
    rows = forest(result).table("predictions")
    tracked = track(TABLES[kind], TABLES[kind].index.difference(rows.row[rows.part == "test"]), store)
    assert tracked.sweep.profile.validation.kind == kind
    assert tracked.sweep.split_key == result.sweep.split_key
    assert notices(tracked) == {"oob_withheld"}
    assert not [name for name in tracked.runs[0].metrics if name.startswith("oob")]
    assert kind.removesuffix("s") in tracked.runs[0].table("predictions")
    assert fl.rerun(tracked, jobs=1).identical


def test_a_tracked_random_split_gets_a_notice(kind, tmp_path):
    table = TABLES[kind]
    train = table.sample(frac=0.8, random_state=0).index
    given = {"groups": table["patient_id"]} if kind == "groups" else {"times": table["date"]}
    tracked = track(table, train, tmp_path, **given)
    assert notices(tracked) == {"oob_withheld", "test_shares_groups" if kind == "groups" else "test_not_later"}
    assert (
        fl.rerun(tracked, drop="a" if kind == "groups" else (), trees=5, jobs=1).sweep.profile.validation.kind == kind
    )
    with pytest.raises(fl.ForestlabError, match="one value for each"):
        track(table, train, tmp_path, groups=[1, 2, 3])


def test_a_tracked_model_that_uses_an_id_is_found_out(tmp_path):
    table = TABLES["groups"].assign(subject=np.arange(60).repeat(6))
    assert track(table, table.index[:300], tmp_path).sweep.profile.validation.column == "subject"
    assert "oob_error" in track(table, table.index[:300], tmp_path, independent=True).runs[0].metrics
