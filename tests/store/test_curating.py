"""Notes, delete, restore and the MLflow links, through the dashboard on each kind of store."""

import io
import json
import re
from contextlib import ExitStack
from urllib.parse import urlsplit

import pandas as pd
import pytest

import forestlab as fl
from forestlab.dashboard.app import create_app
from forestlab.dashboard.jobs import JobQueue
from forestlab.store import MlflowUi
from tests.dashboard.driving import draw
from tests.dashboard.samples import QUICK, table
from tests.store.samples import log_sweep
from tests.store.servers import wait_for
from tests.store.test_ui import get

pytestmark = pytest.mark.slow
NOTE = "mlflow.note.content"


@pytest.fixture
def dashboard(store, tmp_path):
    with ExitStack() as stack:

        def start(*, mlflow=False):
            ui = stack.enter_context(MlflowUi(store)) if mlflow else None
            jobs = stack.enter_context(JobQueue(store))
            return create_app(store, jobs=jobs, uploads=tmp_path, mlflow=ui).server.test_client()

        yield start


def forests(store, data, m):
    return fl.sweep(data, "outcome", store=store, m=m, **QUICK | {"models": "forest"})


def rows(site, sweep_id):
    """By ID, the rows of both grids on Runs."""
    slots = draw(site, f"/runs?runs={sweep_id}").slots
    grids = (slots[slot]["props"]["children"][-1]["props"] for slot in ("slot-2", "slot-3"))
    return {row["id"]: row for grid in grids for row in grid["rowData"]}


def edit(site, item_id, verb, **body):
    response = site.post(f"/api/items/{item_id}/{verb}", json=body)
    assert response.status_code == 200, response.json


def stages(client, *ids):
    return [client.get_run(item_id).info.lifecycle_stage for item_id in ids]


def test_notes_and_names_travel_both_ways(store, client, dashboard):
    sweep_id, site = log_sweep(store).sweep_id, dashboard()
    run_id = store.runs([sweep_id])[0].run_id
    for item_id in (sweep_id, run_id):
        edit(site, item_id, "note", text="it's 100%\n\n- añadido")
        assert client.get_run(item_id).data.tags[NOTE] == "it's 100%\n\n- añadido"
        client.set_tag(item_id, NOTE, "from\nMLflow")
        assert rows(site, sweep_id)[item_id]["note"] == "from\nMLflow"

        shown, revision = draw(site, f"/runs?runs={sweep_id}"), site.get("/api/pulse").json["revision"]
        client.update_run(item_id, name=f"renamed {item_id}")
        assert site.get("/api/pulse").json["revision"] != revision
        assert f"renamed {item_id}" in draw(site, f"/runs?runs={sweep_id}", after=shown).text


def test_delete_and_restore_agree_with_mlflow(store, client, dashboard):
    sweep_id, site = forests(store, table("regression"), m="1,2").sweep_id, dashboard()
    first, second = (run.run_id for run in store.runs([sweep_id]))
    edit(site, first, "delete")
    assert first not in rows(site, sweep_id) and rows(site, sweep_id)[sweep_id]["runs"] == 1
    edit(site, sweep_id, "delete")
    assert stages(client, sweep_id, first, second) == ["deleted"] * 3
    assert "Restore it" in site.post(f"/api/items/{second}/note", json={"text": "late"}).json["error"]
    edit(site, sweep_id, "restore")
    assert stages(client, sweep_id, first, second) == ["active", "deleted", "active"]

    edit(site, sweep_id, "delete")
    client.restore_run(sweep_id)  # all that the MLflow UI's Restore does
    assert rows(site, sweep_id).keys() & {first, second} == {second}
    edit(site, second, "note", text="back")
    assert stages(client, first, second) == ["deleted", "active"]

    client.delete_run(second)
    assert rows(site, sweep_id)[sweep_id]["runs"] == 0
    assert "Every run of this sweep is deleted" in draw(site, f"/?runs={sweep_id}").text


def test_the_links_lead_to_an_mlflow_ui_that_can_show_the_importances(store, dashboard):
    data = table("regression").rename(columns={"noise": "=noise"})
    result = forests(store, data, m="1")
    site, (run,) = dashboard(mlflow=True), result.runs
    wait_for(lambda: site.get("/mlflow/").status_code != 200, "the MLflow UI")
    for item_id in (result.sweep_id, run.run_id):
        address = urlsplit(site.get(f"/mlflow/{item_id}").location)
        ui = f"http://{address.netloc}"
        experiment_id, run_id = re.match(r"/experiments/(\d+)/runs/(\w+)", address.fragment).groups()
        info = json.loads(get(f"{ui}/ajax-api/2.0/mlflow/runs/get?run_id={run_id}"))["run"]["info"]
        assert (info["experiment_id"], info["run_id"]) == (experiment_id, item_id)

    shown = pd.read_csv(io.BytesIO(get(f"{ui}/get-artifact?run_uuid={run.run_id}&path=importances.csv")))
    means = run.table("importances").query("method == 'oob_permutation'").groupby("feature")["value"].mean()
    assert list(shown["feature"]) == ["size", "colour", "'=noise"]
    assert list(shown["oob_permutation"]) == pytest.approx(sorted(means, reverse=True), rel=1e-3)


@pytest.mark.parametrize("location", ["folder"], indirect=True)
@pytest.mark.parametrize("lost", ["details.json", "predictions.parquet"])
def test_a_sweep_that_lost_a_run_and_a_file_is_still_listed(store, dashboard, tmp_path, lost):
    result = forests(store, table("regression"), m="1,2,3")
    store.delete(result.recommended.run_id)
    other = log_sweep(store)
    store.delete(store.runs([other.sweep_id])[0].run_id)
    for path in list(tmp_path.rglob(lost)):
        path.unlink()
    store.reload()
    assert rows(dashboard(), result.sweep_id)[result.sweep_id]["runs"] == 2
