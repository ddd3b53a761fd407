import re

import pytest

from forestlab.dashboard.security import Access
from tests.dashboard.driving import draw, order, upload

PATHS = ("/", "/api/pulse", "/assets/base.css", "/_dash-layout", "/report", "/api/picker/0")
pytestmark = pytest.mark.slow


@pytest.mark.parametrize("path", PATHS)
def test_a_foreign_host_name_is_refused(client, path):
    assert client.get(path, headers={"Host": "rebound.invalid"}).status_code == 400


@pytest.mark.parametrize("host", ["localhost:8050", "127.0.0.1:9", "[::1]:8050"])
def test_this_machines_own_names_are_served(client, host):
    assert client.get("/api/pulse", headers={"Host": host}).status_code == 200


@pytest.mark.parametrize("origin", ["https://other.invalid", "http://localhost:5000", "null", "http://["])
@pytest.mark.parametrize("path", ["/api/reload", "/api/uploads", "/_dash-update-component"])
def test_a_post_from_another_origin_is_refused(client, origin, path):
    assert client.post(path, headers={"Origin": origin}, json={}).status_code == 403


def test_a_post_from_the_page_itself_is_taken(client):
    assert client.post("/api/reload", headers={"Origin": "http://localhost"}).status_code == 200


def test_the_policy_allows_no_other_host_and_no_inline_script(client):
    policy = client.get("/").headers["Content-Security-Policy"]
    sources = {source for rule in policy.split("; ") for source in rule.split()[1:] if "sha256" not in source}
    assert sources == {"'self'", "'none'", "'unsafe-inline'", "data:", "blob:"}
    assert "unsafe" not in re.search("script-src[^;]*", policy)[0]


def test_a_password_guards_every_route(connect, store):
    client = connect(store, Access(password="sésame"))
    for path in PATHS:
        assert client.get(path).status_code == 401
        assert client.get(path, auth=("me", "wrong")).status_code == 401
        assert client.get(path, auth=("me", "sésame"), headers={"Host": "lab.invalid"}).status_code == 200


def test_an_upload_over_the_limit_is_refused_and_leaves_nothing(connect, store, tmp_path):
    response = connect(store, Access(upload_mb=1)).post("/api/uploads?name=a.csv", data=b"x" * (2**20 + 1))
    assert response.status_code == 413
    assert "1 MB" in response.json["error"]
    assert not list((tmp_path / "uploads").iterdir())


@pytest.mark.parametrize("name", ["../../out.csv", "..\\..\\out.csv", "/out.csv", "..", "", "a\0b.csv", "é" * 300])
def test_an_uploads_name_cannot_leave_its_folder(client, tmp_path, name):
    token = upload(client, b"a,b\n1,2\n", name)
    assert [path.parent for path in tmp_path.rglob("*") if path.is_file()] == [tmp_path / "uploads" / token]


@pytest.mark.parametrize(
    "query", ["data={path}", "data=builtin:{path}", "data=upload:..", "data=stored:{path}", "data=builtin:iris&test=.."]
)
def test_no_path_is_taken_from_the_browser(client, tmp_path, query):
    private = tmp_path / "private.csv"
    private.write_text("confidential,y\n" + "1,a\n2,b\n" * 20)
    query = query.format(path=private) + "&target=y"
    assert "confidential" not in draw(client, f"/new?{query}").text
    assert client.post(f"/api/sweeps?{query}").status_code == 400


@pytest.mark.parametrize("option", ["data", "test_file", "store", "scheduler"])
def test_a_job_takes_no_option_of_its_own(client, samples, tmp_path, option):
    response = order(client, "rerun", id=samples.plane, **{option: str(tmp_path)})
    assert response.status_code == 400
    assert option in response.json["error"]
    assert order(client, "sweep", data=str(tmp_path)).status_code == 400
    assert client.get("/api/pulse").json["jobs"] == []
