import httpx
import pytest

from limbscope.core.errors import InputError
from limbscope.review.catalogue import find_catalogue
from limbscope.review.server import ReviewServer

CLICK = {"put": [{"frame": 0, "point": "p", "at": [5, 5]}]}


@pytest.fixture
def client(serve, uneven, folder):
    return serve(folder)


def test_listens_on_loopback_only(client):
    client.get("")
    assert [one.getsockname()[0] for one in client.server.servers[0].sockets] == ["127.0.0.1"]


@pytest.mark.parametrize("path", ["/", "/static/main.js", "/api/catalogue", "/wrong/", "/é/"])
def test_nothing_is_served_without_the_token(client, path):
    answer = client.get(client.origin + path)
    assert (answer.status_code, "printed" in answer.text) == (403, True)


def test_each_server_has_its_own_token(client, serve, folder):
    token = serve(folder).address.split("/")[-2]
    assert client.get(f"{client.origin}/{token}/").status_code == 403


def test_the_browsers_ticket_works_once(client):
    assert client.address.split("/")[-2] not in client.server.first_visit
    assert client.get(client.server.first_visit, follow_redirects=True).url == client.address
    assert client.get(client.server.first_visit).status_code == 403


@pytest.mark.parametrize("host", ["other.example", "127.0.0.1", "127.0.0.1.other.example"])
def test_another_host_name_is_refused(client, host):
    assert client.get("", headers={"host": host, "origin": f"http://{host}"}).status_code == 403


@pytest.mark.parametrize("origin", ["http://other.example", "http://127.0.0.1:1", "null", None])
def test_another_origin_cannot_edit(client, folder, origin):
    headers = {"origin": origin} if origin else {}
    address = f"{client.address}api/recordings/0/labels"
    assert httpx.post(address, json=CLICK, headers=headers, trust_env=False).status_code == 403
    assert not list(folder.glob("*.csv"))


@pytest.mark.parametrize(
    "path",
    [
        "static/..%2Fapp.py",
        "static/%2E%2E",
        "api/downloads/..%2F..%2Fnotes.txt",
        "api/recordings/1/state",
        "api/recordings/-1/state",
        "api/models/0",
        "uneven.mp4",
        "docs",
    ],
)
def test_files_are_reached_by_no_name(client, path):
    assert client.get(path).status_code == 404


def test_links_that_lead_out_are_not_followed(serve, uneven, folder, tmp_path):
    (elsewhere := tmp_path / "elsewhere").mkdir()
    (elsewhere / "other.mp4").write_bytes(uneven[0].read_bytes())
    (elsewhere / "notes.csv").write_text("frame,point,x_px,y_px\n0,private,1,1\n")
    (folder / "other.mp4").symlink_to(elsewhere / "other.mp4")
    (folder / "more").symlink_to(elsewhere)
    (folder / "uneven.labels.csv").symlink_to(elsewhere / "notes.csv")
    client = serve(folder)
    assert client.get("api/catalogue").json()["recordings"] == ["uneven.mp4"]
    for answer in (client.get("api/recordings/0/state"), client.send_edit("labels", CLICK)):
        assert "is a link to a file outside" in answer.json()["detail"]
    assert (elsewhere / "notes.csv").read_text().count("\n") == 2


def test_answers_may_not_be_framed_cached_or_run_inline_scripts(client):
    headers = client.get("").headers
    assert "script-src 'self';" in headers["content-security-policy"]
    assert "frame-ancestors 'none'" in headers["content-security-policy"]
    assert client.get("api/recordings/0/frames/0").headers["cache-control"] == "no-store"


def test_a_taken_port_is_said_in_words(client, folder, out):
    with pytest.raises(InputError, match=r"port \d+ cannot be used"):
        ReviewServer(find_catalogue(folder, out, {}), int(client.origin.rpartition(":")[2]))
