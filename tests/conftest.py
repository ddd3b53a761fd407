import pytest


@pytest.fixture(autouse=True, scope="session")
def _own_home(tmp_path_factory):
    """Keep the tests, and the processes they start, away from the user's store, cache and spool."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FORESTLAB_HOME", str(tmp_path_factory.mktemp("home")))
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        yield
