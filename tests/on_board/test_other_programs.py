"""Finds for a TAK server, and for ROS."""

import runpy
import socket
import subprocess
import sys
from contextlib import suppress
from datetime import datetime, timezone
from functools import partial
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import psutil
import pytest

import skytile
from benchmarks import rig
from benchmarks.surveys import degrees
from tests.flights import wait_until
from tests.paths import ROOT

LANE = rig.Lane(1, (320, 180), fps=10)
VISION_MSGS = {
    "Point2D": "float64 x\nfloat64 y",
    "Pose2D": "vision_msgs/Point2D position\nfloat64 theta",
    "BoundingBox2D": "vision_msgs/Pose2D center\nfloat64 size_x\nfloat64 size_y",
    "ObjectHypothesis": "string class_id\nfloat64 score",
    "ObjectHypothesisWithPose": "vision_msgs/ObjectHypothesis hypothesis\n"
    "geometry_msgs/PoseWithCovariance pose",
    "Detection2D": "std_msgs/Header header\nvision_msgs/ObjectHypothesisWithPose[] results\n"
    "vision_msgs/BoundingBox2D bbox\nstring id",
    "Detection2DArray": "std_msgs/Header header\nvision_msgs/Detection2D[] detections",
}
WHEN = datetime(2027, 5, 1, 10, 0, 0, 250_000, timezone.utc)


def frames():
    lens = skytile.Lens(LANE.px_a_m * rig.HEIGHT_M, LANE.px_a_m * rig.HEIGHT_M, 160, 90)
    for index in range(LANE.fps):
        ((lat, lon),) = degrees(np.array([[0, LANE.north_m(t := index / LANE.fps)]]))
        pose = skytile.Pose(
            lat=lat, lon=lon, height_m=rig.HEIGHT_M, yaw_deg=0, pitch_deg=90, roll_deg=0, lens=lens
        )
        yield skytile.Frame(index, f"a_f{index:06d}.jpg", t, LANE.image(index), pose=pose, utc=WHEN)


@pytest.mark.taky
@pytest.mark.slow
def test_a_tak_server_passes_each_find_to_its_client(tmp_path):
    """Left alone, taky listens on every network."""
    port, settings = rig.free_port(socket.SOCK_STREAM), tmp_path / "taky.conf"
    settings.write_text(f"[taky]\nbind_ip=127.0.0.1\nroot_dir=.\n[cot_server]\nport={port}\n")
    with subprocess.Popen(["taky", "-c", settings], cwd=tmp_path) as server:
        try:
            wait_until(psutil.Process(server.pid).net_connections)
            assert {each.laddr.ip for each in psutil.Process(server.pid).net_connections()} == {"127.0.0.1"}
            with socket.create_connection(("127.0.0.1", port), 2) as phone:
                log = skytile.run(
                    "builtin:colour", frames(), tmp_path / "run", send=f"cot+tcp://127.0.0.1:{port}", conf=0.5
                )
                heard = b""
                with suppress(TimeoutError):
                    while content := phone.recv(9999):
                        heard += content
        finally:
            server.kill()
    events = {each.get("uid"): each for each in ElementTree.fromstring(b"<all>%s</all>" % heard)}
    places = sorted(
        tuple(float(each.find("point").get(name)) for name in ("lat", "lon")) for each in events.values()
    )
    assert log.info.warnings == [] and np.array(places) == pytest.approx(
        degrees(LANE.people(0)[1:3]), abs=1e-5
    )


@pytest.mark.rosbags
def test_the_ros_example_publishes_what_rosbags_reads_back(tmp_path, monkeypatch):
    """rosbags' classes stand in for ROS's, and a bag for the topic. A field that they lack cannot be set."""
    from rosbags.highlevel import AnyReader
    from rosbags.rosbag2 import Writer
    from rosbags.typesys import Stores, get_types_from_msg, get_typestore

    store = get_typestore(Stores.ROS2_HUMBLE)
    for name, text in VISION_MSGS.items():
        store.register(get_types_from_msg(text, f"vision_msgs/msg/{name}"))

    def message(name, **given):
        def set_known(self, field, value):
            assert field in self.__dataclass_fields__
            object.__setattr__(self, field, value)

        def blank(kind, detail):
            if kind.name == "NAME":
                return message(detail)
            if kind.name == "BASE":
                return "" if detail[0] == "string" else 0
            return np.zeros(detail[1]) if kind.name == "ARRAY" else []

        strict = type("Message", (store.types[name],), {"__setattr__": set_known})
        return strict(**{field: blank(*form) for field, form in store.fielddefs[name][1]} | given)

    class Node:
        def __init__(self, name):
            pass

        def create_publisher(self, kind, topic, depth):
            topics.append((f"/{topic}", *kind.args))
            return SimpleNamespace(
                publish=lambda each: published.append(store.serialize_cdr(each, *kind.args))
            )

    topics, published = [], []
    modules = {
        "rclpy": SimpleNamespace(init=list, try_shutdown=list),
        "rclpy.node": SimpleNamespace(Node=Node),
    }
    for name in store.types:
        package, _, kind = name.split("/")
        modules.setdefault(package, SimpleNamespace())
        setattr(modules.setdefault(f"{package}.msg", SimpleNamespace()), kind, partial(message, name))
    for name, module in modules.items():
        monkeypatch.setitem(sys.modules, name, module)
    example = runpy.run_path(ROOT / "examples/ros2_detections.py")
    example["main"]("builtin:colour", frames(), tmp_path / "run")
    with Writer(tmp_path / "bag", version=8) as bag:
        connection = bag.add_connection(*topics[0], typestore=store)
        for at, content in enumerate(published):
            bag.write(connection, at, content)

    with AnyReader([tmp_path / "bag"]) as reader:
        read = [reader.deserialize(content, each.msgtype) for each, _, content in reader.messages()]
    for array, line in zip(read, skytile.RunLog(tmp_path / "run"), strict=True):
        assert (array.header.stamp.sec, array.header.stamp.nanosec) == (int(WHEN.timestamp()), 250_000_000)
        assert [each.id for each in array.detections] == list(map(str, line.track_id)) != []
        for each, (x1, y1, x2, y2, score, _) in zip(array.detections, line.boxes, strict=True):
            box, (result,) = each.bbox, each.results
            numbers = (
                box.center.position.x,
                box.center.position.y,
                box.size_x,
                box.size_y,
                result.hypothesis.score,
            )
            assert numbers == pytest.approx(((x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1, score), abs=0.01)
            assert result.hypothesis.class_id == "unusual colour"
