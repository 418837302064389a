"""`--serve`, as a page asks it."""

import socket

import cv2
import numpy as np
import pytest

import skytile
from skytile_edge.formats.frame_record import FrameRecord
from skytile_edge.sinks.sink import Finished
from skytile_viewer.progress import CROPS_AN_ANSWER, Progress
from tests.flights import wait_until
from tests.toys import scene
from tests.viewer.cameras import camera, frame_of
from tests.viewer.runs import Client


def test_nothing_is_encoded_until_somebody_asks_and_then_the_past_is_there(toy_bundle, monkeypatch):
    encoded, encode = [], cv2.imencode
    monkeypatch.setattr(cv2, "imencode", lambda *given: (encoded.append(1), encode(*given))[1])
    with camera(toy_bundle) as (stream, send):
        client = Client(stream.url)
        assert client.get("state", shown=-1)["frame"] is None
        found = [send(index) for index in range(5)][-1]
        assert not encoded
        state = client.get("state")
        assert (state["frame"]["index"], state["frame"]["track_id"]) == (4, found.track_id.tolist())
        assert (len(state["path"]), bool(state["objects"]), state["run"]["ended"]) == (5, True, None)
        assert {find["id"] for find in state["finds"]} <= set(found.track_id.tolist())
        assert state["finds"][0]["crop"].startswith("data:image/jpeg")

        count, known = len(encoded), {"shown": state["shown"], "since": state["since"]}
        assert Client(stream.url).get("state")["frame"] == state["frame"]
        again = client.get("state", **known)
        assert (again["frame"], again["finds"], again["path"], len(encoded)) == (None, [], [], count)
        assert again["age_s"] > 1
        send(None)
        assert client.get("state", **known)["run"]["ended"] == "complete"
    with pytest.raises(ConnectionError):
        client.get("state")


def test_photos_are_joined_by_position_alone_and_a_late_page_gets_every_crop():
    progress = Progress()
    for index, lats in enumerate((47 + np.arange(300) / 1000, [47.00001, 48])):
        rows = np.array([[6 * (at % 30), 9 * (at // 30), 0, 0, 0.9, 0] for at in range(len(lats))])
        rows[:, 2:4] = rows[:, :2] + 4
        ground = np.array([[lat, 8, 5] for lat in lats])
        found = skytile.Detections.from_rows(rows, ("person",), False, {}).with_columns(ground=ground)
        frame = skytile.Frame(index, f"{index}.jpg", 0, scene(), is_timed=False, signature=(index,))
        progress.add(Finished(frame, found, FrameRecord.of(frame, found)))
    first = progress.since(0, 0)
    crops = [*first["finds"], *progress.since(first["since"], first["cropped"])["finds"]]
    assert (len(first["objects"]), len(first["finds"])) == (301, CROPS_AN_ANSWER)
    assert sorted(each["id"] for each in crops) == sorted(each["id"] for each in first["objects"])


def test_a_client_that_never_reads_holds_nothing_up_and_the_log_is_the_same(toy_bundle, tmp_path):
    with camera(toy_bundle, out=tmp_path / "served") as (stream, send):
        client = Client(stream.url)
        send(0)
        deaf = socket.create_connection(("127.0.0.1", client.port))
        deaf.sendall(b"GET /api/state?shown=-1 HTTP/1.1\r\nHost: localhost\r\n\r\n" * 1000)
        for index in range(1, 4):
            send(index)
            wait_until(lambda at=index: client.get("state")["frame"]["index"] == at)
    deaf.close()
    plain = skytile.run(toy_bundle, map(frame_of, range(4)), tmp_path / "plain", track=True, conf=0.01)
    served = skytile.RunLog(tmp_path / "served")
    assert [line.boxes.tolist() for line in served] == [line.boxes.tolist() for line in plain]
    assert (served.info.sinks[0]["name"], served.info.sinks[0]["policy"]) == ("serve", "newest-wins")


def test_a_fault_of_the_page_does_not_end_the_run(toy_bundle, scenes, tmp_path, monkeypatch):
    monkeypatch.setattr("skytile_viewer.progress.Progress.add", lambda *given: 1 / 0)
    log = skytile.run(toy_bundle, scenes, tmp_path / "run", serve=0)
    assert (log.info.ended, len(list(log))) == ("complete", 3)
    assert any("may lack some finds" in warning for warning in log.info.warnings)
