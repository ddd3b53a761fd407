"""The form and the pages, for weighted rows."""

import re

import pytest

import forestlab as fl
from forestlab.dashboard.components.content import sections_html
from tests.dashboard.driving import draw, upload
from tests.dashboard.test_dependent_rows import sections
from tests.dashboard.test_new_sweep import csv, drafted
from tests.sweeps.test_weights import SMALL, table

pytestmark = pytest.mark.slow


def test_the_form_takes_a_weight_column(client, store):
    data = f"upload:{upload(client, csv(table()))}"
    spec, dataset, _ = drafted(client, store, data=data, target="y", weight="w")
    assert re.search(r"tag-good\W+weight", draw(client, f"/new?data={data}&target=y&weight=w").text)
    assert spec.weight == dataset.profile.weighting.column == "w" and len(dataset.profile.features) == 3


@pytest.mark.parametrize("classes", [False, True])
def test_the_pages_say_once_what_weighs_the_rows(connect, tmp_path, classes):
    result = fl.sweep(table(classes=classes), "y", weight="w", store=tmp_path / "s", **SMALL)
    client = connect(result.store)
    for path in ("/", "/tuning", "/features", "/verdict"):
        assert draw(client, f"{path}?runs={result.sweep_id}").text.count("Every figure is weighted by w") == 1, path
    text = re.sub("<[^>]*>", " ", str(sections_html(sections(result.store, "/verdict", result.sweep_id))))
    assert not re.search(r"\d\.\d{9}", text)
