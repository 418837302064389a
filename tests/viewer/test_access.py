"""Who is answered, and with what."""

import json
import select
import socket
from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest

import skytile
from skytile_viewer.access import Address
from tests.flights import wait_until
from tests.viewer.runs import Client, line_of, write_run

ROUTES = "/", "/page/main.js", "/api/state", "/api/frame", "/api/objects", "/objects.gpx", "/nothing"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = write_run(tmp_path_factory.mktemp("access"))
    skytile.objects(folder)
    return folder


@pytest.fixture(scope="module")
def client(run):
    with skytile.view(run, serve=0) as viewer:
        assert urlsplit(viewer.url).hostname == "127.0.0.1"
        yield Client(viewer.url)


@pytest.mark.parametrize(
    ("given", "host", "needs_token"),
    [
        (8750, "127.0.0.1", False),
        (":8750", "127.0.0.1", False),
        (" http://LocalHost:8750/", "127.0.0.1", False),
        ("[::1]:8750", "::1", False),
        ("0.0.0.0:8750", "0.0.0.0", True),
        ("jetson.local:8750", "jetson.local", True),
    ],
)
def test_any_host_but_loopback_has_a_token(given, host, needs_token):
    address = Address.of(given)
    assert (address.host, address.port, bool(address.token)) == (host, 8750, needs_token)


def test_a_wrong_or_busy_address_is_refused_before_any_work(cli, client, toy_bundle, scenes, tmp_path):
    for given, message in (("0.0.0.0", "Give a port"), (70_000, "Give a port"), (client.port, "a free port")):
        done = cli("run", toy_bundle, scenes, "--out", tmp_path / "run", "--serve", given)
        assert (done.code, message in done.err, (tmp_path / "run").exists()) == (2, True, False)
    assert "--detect" in cli("fly", "hover-pairs", "--sim", "--yes", "--serve", 0).err


def test_every_route_needs_the_token(run, monkeypatch):
    monkeypatch.setenv("SKYTILE_TOKEN", token := "sixteen-letters-or-more")
    with skytile.view(run, serve="0.0.0.0:0") as viewer:
        client = Client(viewer.url)
        assert all(url.endswith(f"/?token={token}") for url in viewer.urls)
        for wrong in ("", "?token=", "?token=wrong", "?token=%C3%A9", f"?token={token[:-1]}"):
            assert {client.ask(route + wrong)[0] for route in ROUTES} == {403}
        assert client.judge([0, 0, 0, 0, 0, 0], "rejected")[0] == 403
        status, _, headers = client.ask(f"/?token={token}")
        cookie, *rules = headers["Set-Cookie"].split("; ")
        assert (status, {"HttpOnly", "SameSite=Strict"} <= set(rules)) == (200, True)
        assert client.ask("/api/state", {"Cookie": cookie})[0] == 200
        assert client.ask("/api/state", {"Authorization": f"Bearer {token}"})[0] == 200
        assert client.ask("/api/state", {"Cookie": cookie, "Host": "example.org"})[0] == 403
    monkeypatch.setenv("SKYTILE_TOKEN", "short")
    with pytest.raises(skytile.InputError, match="16 to 200"):
        skytile.view(run, serve="0.0.0.0:0")


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "example.org"},
        {"Host": "127.0.0.1.example.org"},
        {"Host": "example.org@127.0.0.1"},
        {"Host": "192.0.2.1"},
        {"Origin": "http://example.org"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "no-cors"},
    ],
    ids=str,
)
def test_a_foreign_host_or_origin_is_refused(client, run, headers):
    assert {client.ask(route, headers)[0] for route in ROUTES} == {403}
    assert client.judge(client.objects()[1]["view"], "rejected", **headers)[0] == 403
    assert not (run / "reviews.jsonl").exists()


def test_a_tunnel_and_a_followed_link_are_let_in(client):
    assert client.ask("/", {"Host": "localhost:9000", "Origin": "http://localhost:9000"})[0] == 200
    status, _, headers = client.ask("/", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate"})
    assert (status, headers["Content-Security-Policy"].startswith("default-src 'self'")) == (200, True)


def test_no_path_leads_to_a_file(client, run):
    paths = "/page/../server.py", "/page/..%2fserver.py", "/page/..%5cserver.py", "/../run.json", "/run.json"
    assert {client.ask(path)[0] for path in (*paths, f"/page/{run}/run.json")} == {404}
    assert {client.ask("/api/frame", method=method)[0] for method in ("POST", "PUT", "DELETE")} == {405}


def test_no_name_in_a_log_leads_outside_the_run(tmp_path):
    outside = tmp_path / "outside.jpg"
    names = "../outside.jpg", str(outside), "../../../outside.jpg", "link.jpg"
    masks = "../outside.jpg", str(outside), "link.png", 5
    lines = [line_of(at) | {"frame": names[at], "mask": masks[at]} for at in range(4)]
    run = write_run(tmp_path, lines)
    (tmp_path / "images" / "clip_f000000.jpg").rename(outside)
    (run / "frames" / "0000").mkdir(parents=True)
    for link in (run / "frames" / "0000" / "link.jpg", run / "link.png"):
        link.symlink_to(outside)
    skytile.objects(run)
    (run / "objects" / "crops").mkdir(exist_ok=True)
    (run / "objects" / "crops" / "1.jpg").unlink(missing_ok=True)
    (run / "objects" / "crops" / "1.jpg").symlink_to(outside)
    with skytile.view(run, serve=0) as viewer:
        client = Client(viewer.url)
        assert not any({"picture", "mask"} & client.get("frame", line=line).keys() for line in range(4))
        assert client.get("crop", view=client.objects()[1]["view"]).startswith(b"<svg")


def test_requests_have_limits(client):
    view, as_json = client.objects()[1]["view"], {"Content-Type": "application/json"}
    assert client.ask("/api/reviews", as_json, "POST", " " * 9000)[0] == 413
    assert client.ask("/api/reviews", {}, "POST", json.dumps({"view": view, "verdict": None}))[0] == 415
    assert client.ask("/?" + "a" * 9000)[0] == 400
    assert {client.judge(view, "accepted", name)[0] for name in ("a" * 101, " ", "a\nb")} == {400}
    assert client.judge([3, 1, 1, 2, 2, 0], "accepted")[0] == 409
    queries = "frame?line=-1", "frame?line=x", "timeline?bins=99999", "next?hidden=[", "crop?view=[1]"
    assert {client.ask(f"/api/{query}")[0] for query in queries} == {400}


def test_idle_connections_give_way(client):
    def is_closed(connection):
        return bool(select.select([connection], [], [], 0)[0])

    with ExitStack() as stack:
        idle = [stack.enter_context(socket.create_connection(("127.0.0.1", client.port))) for _ in range(80)]
        wait_until(lambda: sum(map(is_closed, idle)) >= 16)
        assert client.get("state")["lines"] == 12
