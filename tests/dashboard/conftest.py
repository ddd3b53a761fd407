import pytest

from forestlab.dashboard.app import create_app
from forestlab.dashboard.jobs import JobQueue
from forestlab.dashboard.security import LOCAL
from forestlab.store import open_store
from tests.dashboard.samples import build_samples


@pytest.fixture(scope="session")
def samples(tmp_path_factory):
    return build_samples(tmp_path_factory.getbasetemp())


@pytest.fixture(scope="session")
def store(samples):
    """Shared, so only for reading."""
    return open_store(samples.folder)


@pytest.fixture
def own_store(samples, tmp_path):
    return samples.copy(tmp_path / "store")


@pytest.fixture
def connect(tmp_path):
    """Gives a test client of the dashboard on a store."""
    queues = []

    def client_of(store, access=LOCAL):
        queues.append(JobQueue(store))
        (tmp_path / "uploads").mkdir(exist_ok=True)
        return create_app(store, jobs=queues[-1], uploads=tmp_path / "uploads", access=access).server.test_client()

    yield client_of
    for queue in queues:
        queue.__exit__()


@pytest.fixture
def client(connect, store):
    return connect(store)
