import pytest

from forestlab.charts.theme import TEMPLATES
from forestlab.dashboard.frame import picker
from forestlab.dashboard.frame.selection import encode, resolve
from forestlab.dashboard.frame.view import View
from forestlab.dashboard.pages import PAGES
from forestlab.store import open_store
from tests.dashboard.driving import draw

BROKEN = "could not be drawn"


def test_a_selection_survives_its_short_form(store, samples):
    some = store.runs([samples.regression])[1:3]
    text = encode([store.find(samples.classification), *some])
    assert text == f"{samples.classification[:8]},{samples.regression[:8]}.{some[0].run_id[:6]}.{some[1].run_id[:6]}"
    assert list(resolve(store, text).runs) == [*some, *store.runs([samples.classification])]  # the oldest first


def test_whole_ids_of_runs_are_shortened_and_merged(store, samples):
    runs = store.runs([samples.regression])[:2]
    assert resolve(store, ",".join(run.run_id for run in runs)).text == encode(runs)


def test_no_selection_means_the_newest_sweep_and_an_empty_one_means_none(store, samples):
    assert [sweep.sweep_id for sweep in resolve(store, None).sweeps] == [samples.classification]
    assert resolve(store, "").runs == ()


def test_a_study_opens_on_its_main_sweep(own_store, samples):
    own_store.log_study(study="s", name="s", params={"sweep_id": samples.plane}, metrics={}, tables={})
    assert resolve(own_store, None).text == samples.plane[:8]


@pytest.mark.parametrize("part", ["zzzz", "'; --", "../..", "{sweep}.zzzz"])
def test_an_unknown_part_is_named_and_the_rest_is_kept(store, samples, part):
    part = part.format(sweep=samples.blind[:8])
    found = resolve(store, f"{part},{samples.plane}")
    assert found.missing == (part,)
    assert list(found.runs) == store.runs([samples.plane])


def test_values_in_an_address_are_brought_within_what_is_allowed(store):
    view = View(store, "?a=nan&b=1e9&c=x&d=q,p,zz")
    assert view.number("a") is None
    assert view.number("b", 0, 10) == 10
    assert view.choice("c", ["p", "q"]) == "p"
    assert view.choices("d", ["p", "q", "r"], ["r"]) == ["p", "q"]


def test_only_the_sections_that_read_a_value_are_sent_again(client, store, samples):
    address = f"/run?run={store.runs([samples.plane])[0].run_id}"
    first = draw(client, address)
    assert draw(client, address, first).slots == {}
    deeper = draw(client, f"{address}&depth=1", first)
    assert len(deeper.slots) == 2
    assert "2 rules at this depth" in deeper.text


def test_a_change_in_the_store_is_sent_without_the_rest(connect, own_store, samples):
    client = connect(own_store)
    first = draw(client, "/")
    own_store.delete(samples.plane)
    again = draw(client, "/", first)
    assert len(again.slots) == 1
    assert samples.plane[:8] in first.text
    assert samples.plane[:8] not in again.text


@pytest.mark.parametrize("sweep", ["hostile", "plane", "blind", "interrupted", "regression", "classification"])
@pytest.mark.slow
def test_every_page_draws_every_kind_of_sweep(client, samples, sweep):
    for page in PAGES:
        drawing = draw(client, f"{page.path}?runs={getattr(samples, sweep)}")
        assert BROKEN not in drawing.text, page.path
        assert "foreign" not in drawing.text
        assert drawing.drawn["title"] == page.title


def test_every_page_draws_a_store_that_is_not_there_and_creates_none(connect, tmp_path):
    client = connect(open_store(tmp_path / "absent"))
    assert "Run the demo" in draw(client, "/").text
    assert not [page.path for page in PAGES if BROKEN in draw(client, page.path).text]
    assert not (tmp_path / "absent").exists()


def test_too_many_runs_are_not_compared(client, samples, monkeypatch):
    monkeypatch.setattr("forestlab.dashboard.frame.router.MOST_COMPARED", 7)
    assert "8 runs are chosen" in draw(client, f"/verdict?runs={samples.blind},{samples.regression}").text


def test_an_unknown_address_says_so(client):
    assert "no such page" in draw(client, "/nowhere").text
    assert "no such run" in draw(client, "/run?run=ffffffffff").text


def test_the_bar_offers_what_the_sweep_needs(client, samples):
    def bar(sweep):
        return str(draw(client, f"/?runs={sweep}").slots["slot-0"])

    assert "Reveal" in bar(samples.blind)
    assert "Resume" in bar(samples.interrupted)
    assert "Reveal" not in bar(samples.classification)
    assert "Resume" not in bar(samples.classification)


def test_the_picker_searches_and_keeps_the_chosen_sweep(client, store, samples):
    with client.application.app_context():
        listing = picker.listing(View(store, f"runs={samples.plane}"), "PRICES").html
    assert listing.index(samples.plane[:8]) < listing.index(samples.regression[:8])
    assert samples.classification[:8] not in listing


def test_a_change_of_theme_sends_only_the_sections_with_charts(client):
    light = draw(client, "/trajectories")
    dark = draw(client, "/trajectories", light, dark=True)
    assert set(dark.slots) == {slot for slot, part in light.slots.items() if "'type': 'Graph'" in str(part)} != set()
    assert TEMPLATES["dark"]["layout"]["paper_bgcolor"] in dark.text
