import pytest

from tests.dashboard.answers.samples import Lab


@pytest.fixture(scope="session")
def lab(tmp_path_factory):
    return Lab.build(tmp_path_factory.mktemp("answers") / "store")
