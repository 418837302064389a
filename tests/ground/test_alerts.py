"""Which objects the crew is told of, and `--send`."""

import json
import socket
import sys
import threading
from dataclasses import replace
from datetime import datetime, timedelta, timezone
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pytest

import skytile
from benchmarks.rig import free_port
from skytile_ground.alerts import send
from skytile_ground.alerts.finds import Find, Finds, Seen
from skytile_ground.alerts.notify import status_text
from skytile_ground.alerts.send import cot_event, sender_for
from tests.toys import scene

NOW = datetime(2025, 6, 30, 14, tzinfo=timezone.utc)
POSE = skytile.Pose(lat=47, lon=8, height_m=40, yaw_deg=0, pitch_deg=90)


def told(frames):
    """From each frame's tracks, as metres north by id."""
    finds, said = Finds(), []
    for index, tracks in enumerate(frames):
        rows = [[20 * each, 0, 20 * each + 9, 9, 0.9, 0] for each in np.nan_to_num(list(tracks.values()))]
        found = skytile.Detections.from_rows(np.reshape(rows, (-1, 6)), ("person",), False, {})
        ground = [(47 + north / 111_000, 8, 3) for north in tracks.values()]
        said += finds.update(
            Seen(index / 2, NOW, True, found.with_columns(track_id=list(tracks), ground=ground))
        )
    return [(find.id, bool(find.ground)) for find in (*said, *finds.lost()) if find.is_new]


@pytest.mark.parametrize(
    ("frames", "news"),
    [
        ([{1: 0}] * 2 + [{}] * 9, []),
        ([{1: 0}] * 20, [(1, True)]),
        ([{1: 0}] * 4 + [{}] * 30 + [{2: 2}] * 4 + [{3: 30}] * 4, [(1, True), (3, True)]),
        ([{1: 0, 2: 1}] * 4 + [{}] * 30 + [{3: 0, 4: 1, 5: 2}] * 4, [(1, True), (2, True), (5, True)]),
        ([{1: 0}] * 4 + [{1: 0, 2: 0.1}] * 4 + [{2: 0.1}] * 20, [(1, True)]),
        ([{1: 0, 2: 0.1}] * 4 + [{1: 0, 2: 1}] * 4, [(1, True), (2, True)]),
        ([{1: np.nan}] * 5 + [{1: 0}] * 3 + [{2: np.nan}] * 3, [(1, True), (2, False)]),
    ],
    ids=["a flicker", "once", "a second pass", "side by side", "boxed twice", "two that part", "no position"],
)
def test_each_confirmed_object_is_news_once(frames, news):
    assert told(frames) == news


def test_only_the_newest_objects_are_remembered(monkeypatch):
    monkeypatch.setattr("skytile_ground.alerts.finds.MAX_OBJECTS", 2)
    passes = [{1: 0}, {2: 500}, {3: 1000}, {4: 500}, {5: 0}]
    frames = [each for tracks in passes for each in [tracks] * 4 + [{}] * 9]
    assert [each for each, _ in told(frames)] == [1, 2, 3, 5]
    assert [each for each, _ in told([{1: 0, 2: 500, 3: 1000}] * 20)] == [1, 2, 3]


def test_a_second_person_is_news_though_unseen_ground_widens_the_radius():
    finds, said, pose = Finds(), [], replace(POSE, lens=skytile.Lens(400, 400, 320, 240))
    found = skytile.Detections.from_rows(np.array([[500, 0, 510, 9, 0.9, 0]]), ("person",), False, {})
    for t, track_id, north in [*((at, 1, 0) for at in range(3)), *((20 + at, 2, 15) for at in range(3))]:
        placed = found.with_columns(track_id=[track_id], ground=[(47 + north / 111_000, 8, 25)])
        said += finds.update(Seen(t, NOW, True, placed, pose=pose))
    assert [find.id for find in said if find.is_new] == [1, 2]


def test_a_long_or_odd_class_never_cuts_the_position_or_breaks_the_event():
    find = Find(123456, "Größe <b>\n" * 9, 0.9, (-34.123456, -179.123456, 104.2), NOW)
    text = status_text(find)
    assert (len(text.encode()), text[:9], text[-35:]) == (
        50,
        "Gro?e <b>",
        " 123456 -34.12346,-179.12346 +-105m",
    )
    assert (
        ElementTree.fromstring(cot_event(find, "a"))
        .find("detail/contact")
        .get("callsign")
        .startswith("Größe <b>")
    )


def fly(bundle, tmp_path, send, count=5):
    frames = [
        skytile.Frame(index, f"{index}.jpg", index / 2, scene(), pose=POSE, utc=NOW) for index in range(count)
    ]
    return skytile.run(bundle, frames, tmp_path / "run", send=send, fov_deg=60, conf=0.01)


def connections(listener):
    """What each one carried, from its opening to its close."""
    listener.settimeout(0.3)
    carried = []
    with pytest.raises(TimeoutError):
        while True:
            with listener.accept()[0] as connection:
                connection.settimeout(1)
                carried.append(connection.makefile("rb").read())
    return carried


def received(listener):
    if listener.type == socket.SOCK_STREAM:
        return b"".join(connections(listener))
    listener.settimeout(0.3)
    content = b""
    with pytest.raises(TimeoutError):
        while True:
            content += listener.recv(65_535)
    return content


@pytest.mark.parametrize("scheme", ["udp", "tcp", "cot", "cot+tcp"])
def test_a_receiver_gets_the_logs_lines_or_each_object(toy_bundle, tmp_path, scheme):
    with socket.socket(type=socket.SOCK_STREAM if "tcp" in scheme else socket.SOCK_DGRAM) as listener:
        listener.bind(("127.0.0.1", 0))
        if "tcp" in scheme:
            listener.listen()
        log = fly(toy_bundle, tmp_path, f"{scheme}://127.0.0.1:{listener.getsockname()[1]}", 3)
        content = received(listener)
    if "cot" not in scheme:
        assert content == (log.folder / "predictions.jsonl").read_bytes()
        assert json.loads(content.splitlines()[0])["ground"][0][0] == pytest.approx(47, abs=1e-3)
        return
    events, last = (
        [ElementTree.fromstring(b"<?xml" + each) for each in content.split(b"<?xml")[1:]],
        list(log)[-1],
    )
    points = {(float(each[0].get("lat")), float(each[0].get("lon"))) for each in events}
    assert points and points <= {tuple(row[:2]) for row in last.extra["ground"]}
    assert (events[0].get("type"), events[0].get("time"), len({each.get("uid") for each in events})) == (
        "a-u-G",
        "2025-06-30T14:00:00.000Z",
        len(events),
    )


def test_a_receiver_that_is_gone_or_stuck_costs_no_frame(toy_bundle, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as stuck:
        stuck.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1)
        gone = f"tcp://127.0.0.1:{free_port(socket.SOCK_STREAM)}"
        log = fly(toy_bundle, tmp_path, [gone, f"tcp://127.0.0.1:{stuck.getsockname()[1]}"], 40)
    assert [line.status for line in log] == ["ok"] * 40
    assert any(f"{gone} missed 40 lines" in warning for warning in log.info.warnings)


def tell(sender, dates):
    """Two people, who are seen in a frame of each date."""
    found = skytile.Detections.from_rows(
        np.array([[0, 0, 9, 9, 0.9, 0], [50, 0, 59, 9, 0.9, 0]]), ("person",), False, {}
    ).with_columns(track_id=[1, 2], ground=[(47, 8, 3), (47.001, 8, 3)])
    for index, utc in enumerate(dates):
        sender.consume(Seen(index / 10, utc, True, found))


def test_a_phone_gets_each_event_on_a_connection_that_has_closed():
    with socket.create_server(("127.0.0.1", 0)) as phone:
        sender = sender_for(f"cot+tcp://127.0.0.1:{phone.getsockname()[1]}")
        tell(sender, [NOW] * 3)
        events = [ElementTree.fromstring(each) for each in connections(phone)]
    assert [each[0].get("lat") for each in events] == ["47.0000000", "47.0010000"]


def test_a_server_that_greets_and_keeps_the_connection_gets_every_event():
    def serve():
        for _ in range(2):
            kept.append(server.accept()[0])
            kept[-1].sendall(b"<event/>")

    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(5)
        kept, thread = [], threading.Thread(target=serve)
        thread.start()
        tell(sender_for(f"cot+tcp://127.0.0.1:{server.getsockname()[1]}"), [NOW] * 3)
        thread.join()
    for connection in kept:
        with connection:
            assert ElementTree.fromstring(connection.recv(65_535)).get("type") == "a-u-G"
    assert len(kept) == 2


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux broadcasts on loopback")
@pytest.mark.parametrize(("scheme", "mark"), [("cot", b"<event"), ("udp", b'"boxes"')])
def test_a_broadcast_is_sent(toy_bundle, tmp_path, scheme, mark):
    with socket.socket(type=socket.SOCK_DGRAM) as listener:
        listener.bind(("127.255.255.255", 0))
        fly(toy_bundle, tmp_path, f"{scheme}://127.255.255.255:{listener.getsockname()[1]}", 3)
        assert mark in received(listener)


def test_no_marker_is_stale_when_the_boards_clock_was_never_set(monkeypatch):
    booted, true = datetime(1970, 1, 1, 0, 5, tzinfo=timezone.utc), datetime(2031, 5, 1, tzinfo=timezone.utc)
    monkeypatch.setattr(send, "datetime", SimpleNamespace(now=lambda zone: booted))
    find = Find(1, "person", 0.9, (47, 8, 3), booted)
    assert ElementTree.fromstring(cot_event(find, "a")).get("stale") > "2090"
    dated = ElementTree.fromstring(cot_event(find, "a", true))
    assert (dated.get("time"), dated.get("stale")) == ("2031-05-01T00:00:00.000Z", "2031-05-01T12:00:00.000Z")


def test_a_marker_from_an_old_recording_is_not_stale_either():
    event = ElementTree.fromstring(cot_event(Find(1, "person", 0.9, (47, 8, 3), NOW), "a"))
    assert event.get("stale") > (datetime.now(timezone.utc) + timedelta(hours=11)).isoformat()
