"""What the analyst decided on one page holds on the next, and in the model that is handed over."""

import io
import json
import re
import zipfile
from html import unescape

import numpy as np
import pytest
import skops.io

import forestlab as fl
from forestlab.conclusions.classes import positive_class
from tests.dashboard.driving import draw, ended, upload
from tests.dashboard.test_predict_page import csv_of, download, new_rows, settled, words

pytestmark = pytest.mark.slow


def exports(drawn):
    details = (json.loads(json.loads(text)) for text in re.findall(r'"data-detail": ("(?:[^"\\]|\\.)*")', drawn.text))
    return [detail for detail in details if detail and detail.get("order") == "export"]


def link(drawn, text):
    return unescape(re.search(rf'href=\\"([^"]*)\\">{text}', drawn.text)[1])


def test_the_bars_export_decides_as_the_page_says(connect, own_store, samples, tmp_path):
    client, rows = connect(own_store), new_rows()
    drawn = settled(client, f"/predict?runs={samples.classification}", cost_ratio=20)
    in_bar, on_page = exports(drawn)
    assert in_bar["arguments"]["cost_ratio"] == on_page["arguments"]["cost_ratio"] == 20
    job = ended(client, client.post("/api/jobs", json=in_bar))
    assert "when a miss costs 20 false alarms" in job["message"]
    with client.get(f"/api/jobs/{job['id']}/file") as response:
        file = zipfile.ZipFile(io.BytesIO(response.data)).extract("model/model.skops", tmp_path)
    labels = skops.io.load(file, trusted=skops.io.get_untrusted_types(file=file)).predict(rows)
    costly, usual = (
        fl.predict(fl.show(samples.classification, store=own_store, cost_ratio=ratio), rows)["prediction"].tolist()
        for ratio in (20, None)
    )
    assert list(labels) == costly != usual


def test_a_cost_typed_for_the_other_class_keeps_its_meaning(client, store, samples):
    run = fl.show(samples.classification, store=store).recommended
    classes = run.sweep.profile.classes
    other = 1 - classes.index(positive_class(run))
    verdict = draw(client, f"/verdict?runs={samples.classification}&cost_ratio=5&class={other}")
    threshold = float(re.search(rf"Predict {classes[other]} from a probability of (0\.\d+)", words(verdict))[1])
    address = link(verdict, "Predict with it")
    found = download(client, settled(client, address, file=upload(client, csv_of(new_rows()))))
    clear = found[(found[f"p_{classes[other]}"] - threshold).abs() > 0.01]
    np.testing.assert_array_equal(clear["prediction"] == classes[other], clear[f"p_{classes[other]}"] > threshold)
    assert {order["arguments"]["cost_ratio"] for order in exports(verdict)} == {0.2}


def test_a_typed_cost_shows_on_overview_and_follows_to_the_final_model(connect, own_store, samples):
    client, query = connect(own_store), f"runs={samples.classification}"
    assert "Which threshold?" not in draw(client, f"/?{query}").text
    assert "Which threshold?" in draw(client, f"/?{query}&cost_ratio=20").text
    fl.refit(samples.classification, store=own_store)
    final = link(settled(client, f"/predict?{query}", cost_ratio=20), "See the final model")
    assert "when a miss costs 20 false alarms" in words(settled(client, final))
