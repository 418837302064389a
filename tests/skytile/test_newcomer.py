"""From a model and a card to a GPX file, with no options and an empty cache."""

import json
import os
import subprocess
import sys
from xml.etree import ElementTree

import av
import PIL.Image
import pytest

import skytile
from tests.paths import SHARED, SHARED_ONNX

pytestmark = [pytest.mark.shared, pytest.mark.slow]


def waypoints(tmp_path, model, source):
    env = os.environ | {"SKYTILE_CACHE": str(tmp_path / "cache")}
    for words in (["run", model, source, "--out", "run"], ["objects", "run", "--out", "finds.gpx", "--json"]):
        done = subprocess.run(
            [sys.executable, "-m", "skytile", *map(str, words)], cwd=tmp_path, env=env, capture_output=True
        )
        assert done.returncode == 0, done.stderr.decode()
    points = ElementTree.parse(tmp_path / "finds.gpx").findall("{*}wpt")
    return [(float(each.get("lat")), float(each.get("lon"))) for each in points], json.loads(done.stdout)


def test_a_nested_card_of_full_size_photos(tmp_path):
    photos = [
        path for path in sorted((SHARED / "data/aerial-cars").rglob("*.[jJ][pP]*")) if width(path) > 3000
    ]
    for path, folder in zip(photos[:2], ["card", "card/DCIM/100MEDIA"], strict=True):
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / path.name).write_bytes(path.read_bytes())
    points, found = waypoints(tmp_path, SHARED_ONNX, "card")
    lines = list(skytile.RunLog(tmp_path / "run"))
    assert [(line.status, line.size[0], line.magnification) for line in lines] == [("ok", 4000, None)] * 2
    assert len(points) > 5 and found["covered_m2"] > 1000
    assert all(abs(lat - lines[0].pose.lat) + abs(lon - lines[0].pose.lon) < 0.1 for lat, lon in points)


def width(path):
    with PIL.Image.open(path) as picture:
        return picture.width


def test_a_real_video_with_its_subtitles(tmp_path):
    """Real people under a swaying camera. The subtitles are made up: a hover at 60 m, straight down."""
    with av.open(SHARED / "faults/video/hover.mp4") as clip, av.open(tmp_path / "DJI_0001.MP4", "w") as cut:
        stream = cut.add_stream_from_template(clip.streams.video[0])
        for packet, _ in zip(clip.demux(video=0), range(8), strict=False):
            packet.stream = stream
            cut.mux(packet)
    pose = "[latitude: 47.000000] [longitude: 8.000000] [rel_alt: 60.000 abs_alt: 460.000]"
    camera = "[focal_len: 58.00] [gb_yaw: 0.0 gb_pitch: -90.0 gb_roll: 0.0]"
    (tmp_path / "DJI_0001.SRT").write_text(
        "".join(f"{n + 1}\n00:00:0{n},000 --> 00:00:0{n + 1},000\n{pose} {camera}\n\n" for n in range(5))
    )
    points, found = waypoints(tmp_path, SHARED_ONNX, "DJI_0001.MP4")
    assert 15 <= found["counts"]["Person"] <= 30 and len(points) == found["count"]
    assert all(abs(lat - 47) < 0.0003 and abs(lon - 8) < 0.0003 for lat, lon in points)
    assert all(each["sightings"] >= 3 and each["crop"] for each in found["objects"])
