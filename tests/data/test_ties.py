import numpy as np
import pandas as pd
import pytest

from forestlab.data.entities import noun_of
from forestlab.data.loading import load, read_features, reload
from forestlab.errors import ForestlabError
from forestlab.profile import ReadOptions
from tests.data.tied_tables import panel, visits, walk


def read(table, test=None, **options):
    return load(table, target="y", options=ReadOptions(**options), test=test)


def way(table, **options):
    validation = read(table, **options).profile.validation
    return validation.kind, validation.column, validation.other and validation.other.column


def names(dataset):
    return [column.name for column in dataset.profile.features]


def notices(dataset):
    return {notice.kind: notice for notice in dataset.profile.notices}


def noise(rows=600, seed=0):
    random = np.random.default_rng(seed)
    return random, pd.DataFrame(random.normal(size=(rows, 4)).round(3), columns=[*"abc", "y"])


PLAIN = ("rows", None, None)


@pytest.mark.parametrize(
    ("name", "noun"),
    [("PatientID", "patients"), ("id_paciente", "patients"), ("Kundennummer", "customers"), ("subject", "subjects")]
    + [(name, "") for name in ("patient_age", "customers", "household", "num_child", "shop_id")],
)
def test_a_name_tells_the_noun(name, noun):
    assert noun_of(name) == noun


@pytest.mark.parametrize("drop", [(), ("patient_id",)])
def test_a_named_entity_is_the_group_and_no_feature(drop):
    dataset = read(visits(), drop=drop)
    validation = dataset.profile.validation
    assert (validation.column, validation.noun, validation.chosen) == ("patient_id", "patients", True)
    assert names(dataset) == list("abc")
    assert dataset.groups.tolist() == np.arange(40).repeat(6).tolist()
    assert "P001" not in dataset.profile.model_dump_json()
    assert not notices(dataset)
    assert read_features(visits(), dataset.profile)[1]["patient_id"][6] == "P001"


@pytest.mark.parametrize("each", [2, 6])
def test_an_entity_is_found_by_its_shape_in_any_order(each):
    table = visits(80, each, name="zq")
    assert way(table) == way(table.sample(frac=1, random_state=0).iloc[:, ::-1]) == ("groups", "zq", None)


def test_constant_columns_show_an_entity_but_not_a_town():
    random, table = noise()
    key = random.permutation(100).repeat(6)
    table = table.assign(height=random.normal(size=100)[key], d=random.normal(size=600), e=random.normal(size=600))
    assert way(table.assign(zq=key)) == ("groups", "zq", None)
    assert way(table.assign(town=key)) == PLAIN


def test_categories_and_measurements_change_nothing():
    random, table = noise()
    shop, size = random.integers(60, size=(2, 600))
    table = table.assign(shop_id=shop, label=[f"s{n}" for n in shop], y=table.y + random.normal(size=60)[shop])
    assert way(table.assign(zq=size, squared=size**2, band=size // 5)) == PLAIN


def test_a_date_that_orders_nothing_changes_nothing():
    random, table = noise()
    days = random.integers(9000, size=600)
    dates = pd.Timestamp("1970-01-01") + pd.to_timedelta(days, "D")
    assert way(table.assign(signed=dates).sort_values("y")) == PLAIN
    assert way(table.assign(birth_date=dates, y=days + table.y)) == PLAIN
    assert way(table.assign(year=1990 + days // 300, y=days + table.y)) == PLAIN


def test_a_serially_dependent_target_is_held_out_along_time():
    table = walk().sample(frac=1, random_state=0)
    assert way(table) == way(table, drop=("date",)) == ("time", "date", None)
    assert way(table.assign(y=table.y > table.y.median())) == ("time", "date", None)
    assert way(walk().drop(columns="date").assign(year=range(1801, 2001))) == ("time", "year", None)


def test_a_date_and_a_time_of_day_are_one_time():
    table = walk(freq="h")
    dataset = read(table.assign(date=table.date.dt.strftime("%Y-%m-%d"), at=table.date.dt.strftime("%H:%M")))
    assert set(np.diff(dataset.times)) == {3600}


def test_long_series_go_by_time_and_short_histories_by_group():
    assert way(panel(6, 80, "store")) == ("time", "date", "store")
    assert way(panel(6, 80, "customer_id")) == ("time", "date", "customer_id")
    assert way(panel(40, 12, "customer_id")) == ("groups", "customer_id", "date")
    assert way(panel(6, 80, "store"), group="store") == ("groups", "store", "date")
    assert way(panel(40, 12, "customer_id"), time="date") == ("time", "date", "customer_id")


def test_copies_stay_together_unless_chance_explains_them():
    random, table = noise(200)
    dataset = read(pd.concat([table, table[:30]]))
    assert (dataset.profile.validation.kind, dataset.profile.validation.copies) == ("rows", 30)
    assert dataset.kept_together[:30].tolist() == dataset.kept_together[200:].tolist()
    assert read(pd.concat([table, table[:3]])).groups is None
    # Many of these rows are all ones, far more than if the columns were independent.
    grade = np.where(random.random((700, 1)) < 0.6, 0.15, 4)
    scores = pd.DataFrame(1 + random.poisson(grade, (700, 9))).add_prefix("s").assign(y=grade[:, 0] > 1)
    assert scores.duplicated().mean() > 0.3
    assert read(scores).groups is None


def test_independent_keeps_every_role_and_warns():
    dataset = read(visits(), independent=True)
    assert names(dataset) == ["patient_id", *"abc"]
    assert dataset.groups is None
    assert list(notices(dataset)) == ["dependent_rows"]
    assert names(read(walk(800), independent=True)) == ["date", "a"]


def test_spellings_of_one_id_are_one_group_and_rows_without_one_are_left_out():
    table = visits().assign(patient_id=[cell for n in range(40) for cell in (f"{n}", f" {n}", f"{n}.0") * 2])
    table.loc[:2, "patient_id"] = None
    dataset = read(table, group="Patient ID")
    assert dataset.groups.tolist() == np.arange(40).repeat(6)[3:].tolist()
    assert dataset.rows[0] == 3
    assert sum(dataset.profile.class_counts) == dataset.profile.rows == 237
    assert "3 rows" in notices(dataset)["unplaced_rows"].message


@pytest.mark.parametrize(
    ("table", "options", "words"),
    [
        (visits(4, 30), {"group": "patient_id"}, "only 4 values"),
        (visits().assign(g=[None] * 200 + list(range(40))), {"group": "g"}, "missing in 83%"),
        (visits(), {"group": "y"}, "the target"),
        (visits(), {"group": "patient"}, "Did you mean 'patient_id'"),
        (visits(), {"time": "patient_id"}, "neither dates nor numbers"),
        (walk().assign(t=np.arange(200) % 3), {"time": "t"}, "only 3 values"),
    ],
)
def test_what_cannot_be_held_out_is_refused_and_never_chosen(table, options, words):
    with pytest.raises(ForestlabError, match=words):
        read(table, **options)
    assert way(table)[1] != "g"


def test_a_named_entity_with_many_gaps_is_still_the_group():
    table = visits()
    assert read(table.assign(patient_id=table.patient_id.mask(table.index % 3 == 0))).profile.rows == 160


def test_a_class_in_one_group_gets_a_notice():
    table = visits()
    table.loc[:5, "y"] = "odd"
    assert "'odd'" in notices(read(table))["class_in_one_group"].message


def test_only_a_true_leak_is_called_one():
    table = visits(60, 30)
    table["age"] = np.random.default_rng(0).normal(size=60).repeat(30)
    assert "leak" not in notices(read(table))
    assert notices(read(table.assign(bill=table.y == "yes")))["leak"].columns == ("bill",)
    table = walk(2000).assign(odometer=np.arange(2000) * 1.5)
    assert "leak" not in notices(read(table.assign(yesterday=table.y.shift())))
    assert notices(read(table.assign(bill=table.y * 2)))["leak"].columns == ("bill",)


def test_a_test_file_keeps_its_rows_and_is_checked():
    table = visits()
    dataset = read(table[:183], table[183:])
    assert dataset.groups.tolist() == np.arange(40).repeat(6).tolist()
    assert notices(dataset)["test_shares_groups"].message.startswith("3 of 57")
    assert len(set(read(table[:180], table[180:].drop(columns="patient_id")).groups)) == 30 + 60
    table = walk()
    assert not notices(read(table[:150], table[150:]))
    assert "test_not_later" in notices(read(table[50:], table[:50]))
    undated = read(table[:150], table[150:].drop(columns="date"), drop=("date",))
    assert "test_times" in notices(undated)
    assert (np.diff(undated.times) > 0).all()


def test_calendar_parts_are_those_that_the_dates_go_round():
    table = walk(1300, freq="7h")
    dataset = read(table)
    parts = [f"date ({part})" for part in ("month", "weekday", "hour")]
    assert names(dataset) == ["date", "a", *parts]
    expected = np.column_stack([table.date.dt.month, table.date.dt.day_of_week + 1, table.date.dt.hour])
    assert np.array_equal(dataset.X[:, 2:], expected)
    assert np.array_equal(read_features(table, dataset.profile)[0], dataset.X)
    assert np.isnan(read_features(table.assign(date=table.date.shift()), dataset.profile)[0][0, 2:]).all()
    assert names(read(table, drop=("Date (Hour)",))) == ["date", "a", *parts[:2]]
    assert names(read(table.assign(dow=table.date.dt.day_name()))) == ["date", "a", "dow", parts[0], parts[2]]
    assert names(read(walk(100))) == ["date", "a", "date (weekday)"]


@pytest.mark.parametrize(
    ("table", "first", "then"),
    [
        (visits(), {}, {"drop": ("a",)}),
        (visits(), {"independent": True}, {"group": "patient_id"}),
        (visits(name="zq"), {}, {"group": "zq"}),
        (walk(500), {}, {"drop": ("date (month)",)}),
        (walk(500), {}, {"drop": ("date",)}),
        (walk(500), {}, {"independent": True}),
        (walk(500), {"independent": True}, {"time": "date"}),
        (panel(6, 80, "store"), {}, {"group": "store"}),
    ],
)
def test_a_stored_data_set_takes_new_options_as_its_file_would(table, first, then):
    train, test = table[:-15], table[-15:]
    again, fresh = reload(read(train, test, **first), options=ReadOptions(**then)), read(train, test, **then)
    assert again.profile.validation == fresh.profile.validation
    assert names(again) == names(fresh)
    assert np.array_equal(again.X, fresh.X)
    assert np.array_equal(again.times, fresh.times)
    if fresh.groups is not None:
        assert np.array_equal(again.groups[:-15], fresh.groups[:-15])


def test_a_stored_data_set_says_what_only_the_file_has():
    table = visits().assign(note=[f"n{n}" for n in range(240)])
    stored = read(table)
    assert "lost_group" in notices(reload(stored, options=ReadOptions(independent=True)))
    assert "test_groups" in notices(reload(stored, options=ReadOptions(), test=table[:20]))
    assert reload(stored, target="a", options=ReadOptions()).profile.validation.column == "patient_id"
    with pytest.raises(ForestlabError, match="`data=FILE`"):
        reload(stored, options=ReadOptions(group="note"))
