from pathlib import Path

import pytest

from forestlab.errors import ForestlabError
from forestlab.store.location import locate


def test_the_option_beats_the_variable_which_beats_the_default(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    assert locate(None).database == tmp_path / "mlruns" / "mlflow.db"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///team.db")
    assert locate(None).database == tmp_path / "team.db"
    assert locate("other").database == tmp_path / "other" / "mlflow.db"


def test_every_spelling_of_a_folder_is_one_store(tmp_path):
    folder = tmp_path / "a b%20?é#"
    location = locate(folder)
    assert location.shown == str(folder)
    assert locate(folder.as_uri()) == locate(location.uri) == locate(folder / "mlflow.db") == location


@pytest.mark.parametrize(
    ("uri", "shown"),
    [
        ("https://ana:hunter2@team.test/mlflow/#/experiments/1", "https://team.test/mlflow"),
        ("postgresql://ana:hunter%32@team.test:5432/runs", "postgresql://team.test:5432/runs"),
        ("postgresql+psycopg2://team.test/runs?password=hunter2", "postgresql+psycopg2://team.test/runs"),
    ],
)
def test_credentials_are_never_shown(uri, shown):
    location = locate(uri)
    assert location.shown == shown
    assert "hunter" not in repr(location) + location.scrub(f"{uri} failed for hunter2")


@pytest.mark.parametrize(
    "text", ["s3://bucket", "http://", "http://host:port", "http://ana:12/hunter2@host", "sqlite://", "databricks://x"]
)
def test_a_malformed_address_is_refused_without_being_quoted(text):
    with pytest.raises(ForestlabError) as refusal:
        locate(text)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    "text",
    [
        "databricks",
        "databricks-uc",
        "databricks:profile",
        "localhost:5000",
        "[::1]:5000/mlflow",
        "ana:hunter2@team.test:5000",
        "http:/team.test",
        "arn:aws:sagemaker:eu-west-1:123456789012:mlflow-tracking-server/team",
    ],
)
def test_an_address_never_becomes_a_folder(text, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", text)
    for store in (text, None):
        with pytest.raises(ForestlabError, match="http://HOST:PORT") as refusal:
            locate(store)
        assert "hunter2" not in str(refusal.value)
    assert locate(f"./{text}").database == locate(Path(text)).database == Path(text, "mlflow.db").resolve()


def test_the_files_of_a_shared_database_go_to_a_folder(tmp_path, monkeypatch):
    location = locate("postgresql://team.test/runs")
    for text in (str(tmp_path), tmp_path.as_uri()):
        monkeypatch.setenv("FORESTLAB_ARTIFACTS", text)
        assert location.artifact_root == tmp_path
    monkeypatch.setenv("FORESTLAB_ARTIFACTS", "s3://bucket/runs")
    with pytest.raises(ForestlabError, match="must be a folder"):
        _ = location.artifact_root


def test_a_file_is_not_a_store(tmp_path):
    (tmp_path / "data.csv").touch()
    with pytest.raises(ForestlabError, match="is a file"):
        locate(tmp_path / "data.csv")
