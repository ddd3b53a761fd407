import pytest

from forestlab.store import catalog, open_store
from forestlab.store.mlflow_internals import load_mlflow
from tests.store.servers import POSTGRES, Gate, Server, postgres_schema

BACKENDS = ["folder", "server"] + (["postgres", "server_on_postgres"] if POSTGRES else [])


@pytest.fixture(autouse=True)
def _no_polling_delay(monkeypatch):
    """Tests change a store behind a reader's back and look again at once."""
    monkeypatch.setattr(catalog, "POLL_SECONDS", 0)
    monkeypatch.setattr(catalog, "IDLE_FACTOR", 0)


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server")) as started:
        yield started


@pytest.fixture(scope="package")
def server_on_postgres(tmp_path_factory):
    with postgres_schema() as uri, Server(tmp_path_factory.mktemp("server"), uri) as started:
        yield started


@pytest.fixture(scope="package")
def postgres():
    with postgres_schema() as uri:
        yield uri


@pytest.fixture(params=BACKENDS)
def location(request, tmp_path, monkeypatch):
    """Each kind of store. All but the folder are shared between tests, as a team's would be."""
    if request.param == "folder":
        return str(tmp_path / "store")
    if request.param == "postgres":
        monkeypatch.setenv("FORESTLAB_ARTIFACTS", str(tmp_path / "artifacts"))
        return request.getfixturevalue("postgres")
    return request.getfixturevalue(request.param).url


@pytest.fixture
def store(location):
    return open_store(location)


@pytest.fixture
def client(store):
    """MLflow's public client on the same store: what the MLflow UI and other tools see and do."""
    store.prepare()
    load_mlflow()
    from mlflow import MlflowClient

    return MlflowClient(store.address.uri)


@pytest.fixture(params=[name for name in BACKENDS if name.startswith("server")])
def gate(request):
    with Gate(request.getfixturevalue(request.param)) as started:
        yield started
