import io
import re
from html import unescape
from urllib.parse import urlencode

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestRegressor

import forestlab as fl
from forestlab.conclusions.reasons import worst_mistakes
from forestlab.dashboard.background import Background, Task
from forestlab.dashboard.pages.predict import file as file_part
from tests.dashboard.driving import draw, ended, upload, wait_for
from tests.dashboard.samples import HOSTILE_FEATURES, QUICK, hostile_table, table

pytestmark = pytest.mark.slow


def settled(client, address, **values):
    """The page once none of its sections waits."""

    def drawing():
        drawn = draw(client, f"{address}&{urlencode(values)}")
        return drawn if not any("@pending" in names for names in drawn.drawn["read"]) else None

    return wait_for(drawing)


def words(drawn):
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", drawn.text.replace("\\n", " "))).split())


def csv_of(frame):
    return frame.to_csv(index=False).encode()


def download(client, drawn):
    address = re.search(r'"(/csv\?[^"]*)"', drawn.text)[1]
    return pd.read_csv(io.BytesIO(client.get(address).data), encoding="utf-8-sig")


def new_rows(count=120):
    return table("regression", count).drop(columns="outcome")


@pytest.mark.parametrize(("sweep", "asked"), [("regression", {"interval": 0.8}), ("classification", {})])
def test_the_download_is_what_predict_writes(client, store, samples, sweep, asked):
    sweep_id, rows = getattr(samples, sweep), new_rows()
    drawn = settled(client, f"/predict?runs={sweep_id}", file=upload(client, csv_of(rows)), level=0.8, **{"from": 60})
    expected = fl.predict(sweep_id, rows, explain=True, with_columns="all", store=store, **asked)
    pd.testing.assert_frame_equal(download(client, drawn), expected, check_dtype=False)
    assert "Rows 51 to 100 of 120" in drawn.text
    assert "fitted on 96 of the 120 labelled rows" in drawn.text
    reason = expected.filter(like="shap_").iloc[50].abs().idxmax().removeprefix("shap_")
    assert re.search(rf" 51 [^(]* {reason} (=|missing)", words(drawn))


def test_a_cost_ratio_moves_the_decisions(client, store, samples):
    token = upload(client, csv_of(new_rows()))
    drawn = settled(client, f"/predict?runs={samples.classification}", file=token, cost_ratio=20)
    expected = fl.predict(fl.show(samples.classification, store=store, cost_ratio=20), new_rows())
    assert download(client, drawn)["prediction"].tolist() == expected["prediction"].tolist()
    assert "when a miss costs 20 false alarms" in words(drawn)


def test_much_work_leaves_all_the_reasons_to_a_job(client, store, samples, monkeypatch):
    monkeypatch.setattr(file_part, "MOST_WORK", 10)
    query = f"runs={samples.regression}&file={upload(client, csv_of(new_rows()))}"
    drawn = settled(client, f"/predict?{query}")
    assert "Main reasons" in drawn.text
    assert list(download(client, drawn))[-3:] == ["prediction", "lower", "upper"]
    job = ended(client, client.post(f"/api/reasons?{query}", json={}))
    found = pd.read_csv(io.BytesIO(client.get(f"/api/jobs/{job['id']}/file").data), encoding="utf-8-sig")
    expected = fl.predict(samples.regression, new_rows(), explain=True, interval=0.9, with_columns="all", store=store)
    pd.testing.assert_frame_equal(found, expected, check_dtype=False)


@pytest.mark.parametrize("name", ["rows.xlsx", "rows.parquet", "rows.json", "rows.csv.gz"])
def test_other_formats_are_read(client, samples, tmp_path, name):
    rows, path = new_rows(7), tmp_path / name
    writer = {".xlsx": rows.to_excel, ".parquet": rows.to_parquet, ".gz": rows.to_csv}.get(path.suffix)
    writer(path, index=False) if writer else rows.to_json(path, orient="records")
    drawn = settled(client, f"/predict?runs={samples.regression}", file=upload(client, path.read_bytes(), name))
    assert "7 predictions of outcome" in drawn.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (csv_of(new_rows().rename(columns={"size": "sizes"})), "If 'sizes' is meant as 'size', rename it."),
        (csv_of(new_rows(3).assign(colour="mauve")), "that training lacks, read as missing in 3 rows"),
        (b"", "empty"),
        (b"size,noise,colour\n", "no "),
        (None, "That upload is gone"),
    ],
)
def test_a_bad_file_gets_the_readers_message_and_the_rest_of_the_page_works(client, samples, content, message):
    token = "0" * 16 if content is None else upload(client, content)
    drawn = settled(client, f"/predict?runs={samples.regression}", file=token)
    assert message in words(drawn)
    assert "could not be drawn" not in drawn.text
    assert "card-waterfall" in drawn.text
    assert "Choose another file" in drawn.text


def test_text_stays_text_in_the_page_and_the_spreadsheet(client, samples):
    rows = hostile_table().assign(remark="=1+1")
    drawn = settled(client, f"/predict?runs={samples.hostile}", file=upload(client, csv_of(rows), "<b>.csv"))
    assert "<img src=x" not in drawn.text
    found = download(client, drawn)
    assert f"'{HOSTILE_FEATURES[1]}" in found
    assert set(found["remark"]) == {"'=1+1"}


def test_changed_values_give_the_prediction_of_the_changed_row(client, store, samples):
    address, row = f"/predict?runs={samples.regression}&row=4", table("regression").iloc[[3]]
    before = settled(client, address)
    changes = {"x.size": "99", "x.colour": "red", "x.noise": ""}
    after = draw(client, f"{address}&{urlencode(changes)}", before)
    assert len(after.slots) == 1  # the form stays
    rows = pd.concat([row, row.assign(size=99, colour="red", noise=np.nan)])
    was, now = fl.predict(samples.regression, rows, interval=0.9, store=store).to_dict("records")
    assert f"outcome {now['prediction']:,.0f} was {was['prediction']:,.0f}" in words(after)
    assert f"{now['lower']:,.0f} to {now['upper']:,.0f}" in after.text
    assert "outside the training rows' range of size" in words(after)
    assert "'size' must be a number" in words(settled(client, address, **{"x.size": "big"}))


def test_a_blind_sweep_offers_no_test_row(client, store, samples):
    seen = set(fl.show(samples.blind, store=store).table("predictions")["row"])
    hidden = min(set(range(120)) - seen)
    text = words(settled(client, f"/predict?runs={samples.blind}", row=hidden + 1))
    assert (
        f"Row {min(row for row in seen if row > hidden) + 1} of {store.find(samples.blind).data_name}: a train" in text
    )


def test_rivals_tracked_forests_and_test_files(connect, own_store):
    frame, client = table("regression"), connect(own_store)
    rival = fl.sweep(frame, "outcome", store=own_store, **QUICK | {"models": "linear"})
    drawn = settled(client, f"/predict?runs={rival.sweep_id}", file=upload(client, csv_of(new_rows(5))))
    assert "It gives no reasons" in drawn.text
    assert list(download(client, drawn))[-3:] == ["prediction", "lower", "upper"]
    assert "is none of those" in settled(client, f"/verdict?runs={rival.sweep_id}", why=1).text

    outside = fl.track(np.zeros(24), sweep=rival)
    assert "cannot score other rows" in settled(client, f"/predict?runs={outside.sweep_id}").text

    X, y = frame[["size", "noise"]], frame["outcome"]
    model = RandomForestRegressor(25, random_state=0).fit(X[:100], y[:100])
    tracked = fl.track(model, X[:100], y[:100], X[100:], y[100:], store=own_store)
    text = words(settled(client, f"/predict?runs={tracked.sweep_id}", row=103))
    assert "Row 103 of table: a test row" in text
    assert f"outcome {model.predict(X[102:103])[0]:,.0f} actual {y[102]:,g}" in text

    parted = fl.sweep(frame[:100], "outcome", test_file=frame[100:], store=own_store, m="1", **QUICK)
    for source, name, truth in [("test", "the test file: a test", y[102]), ("data", "table: a training", y[2])]:
        text = words(settled(client, f"/predict?runs={parted.sweep_id}", of=source, row=3))
        assert f"Row 3 of {name} row" in text
        assert f"actual {truth:,g}" in text


@pytest.mark.parametrize("part", ["test", "oob"])
def test_a_worst_mistake_has_its_waterfall_on_verdict(client, store, samples, part):
    mistakes = worst_mistakes(fl.show(samples.regression, store=store).recommended, part)
    address = f"/verdict?runs={samples.regression}&mistaken={part}"
    assert "card-waterfall" not in settled(client, address).text
    drawn = settled(client, address, why=mistakes["row"][2] + 1)
    assert ("left it out of their bags" in words(drawn)) == (part == "oob")
    found = client.get(f"/csv?{address.partition('?')[2]}&why={mistakes['row'][2] + 1}&page=/verdict&chart=waterfall")
    steps = pd.read_csv(io.BytesIO(found.data), encoding="utf-8-sig")
    assert steps["base"][0] + steps["shap"].sum() == pytest.approx(mistakes["prediction"][2])


def test_the_refit_on_all_rows_scores_the_same_file(connect, own_store, samples):
    client = connect(own_store)
    address = f"/predict?runs={samples.regression}&file={upload(client, csv_of(new_rows(5)))}"
    assert "Refit on all rows" in settled(client, address).text
    final = fl.refit(samples.regression, store=own_store)
    link = re.search(r'href=\\"(/predict[^"]*)\\">See the final model', settled(client, address).text)[1]
    drawn = settled(client, unescape(link))
    assert "on all 120 labelled rows" in drawn.text
    np.testing.assert_allclose(download(client, drawn)["prediction"], fl.predict(final, new_rows(5))["prediction"])


@pytest.mark.parametrize("file", ["none", "uploaded", "gone"])
def test_progress_is_shown_once(client, samples, monkeypatch, file):
    monkeypatch.setattr(Background, "ask", lambda self, key, size, work, wait: Task(size))
    token = {"none": "", "uploaded": upload(client, csv_of(new_rows())), "gone": "0" * 32}[file]
    drawn = draw(client, f"/predict?runs={samples.regression}&file={token}")
    assert words(drawn).count("again, to keep it in memory") == 1
