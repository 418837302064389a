"""A run's frames, in any order."""

import json
import random
import shutil
from contextlib import closing
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

import skytile
from skytile.sources import open_frames
from skytile_capture.recording.run_images import open_seeker
from skytile_edge.picture import Colorimetry, Picture
from tests.flights import wait_until
from tests.paths import ROOT
from tests.toys import scene
from tests.viewer.runs import FRAMES, Client, line_of, pixels, write_labels, write_run


def assert_any_frame_is_reached(path):
    with closing(open_frames(path)) as source:
        frames = [(each.index, round(each.t, 4), each.image.copy()) for each in source.frames if each.picture]
    order = [
        *random.Random(0).sample(frames, min(25, len(frames))),
        frames[-1],
        *frames[:3],
        *frames[29:9:-1],
    ]
    with closing(open_seeker(path)) as seeker:
        for index, t, image in order:
            assert np.array_equal(seeker.pixels(index, t), image), index
        assert seeker.pixels(10**6, 1e5) is None


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts", "avi", "h264"])
def test_any_frame_of_a_video_is_the_one_that_was_run(tmp_path, suffix):
    """It has B-frames; and where the format keeps times, a late start and an uneven rate."""
    path, is_timed = tmp_path / f"clip.{suffix}", suffix in ("mp4", "mkv", "ts")
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 30, {"g": "25", "bf": "2", "sc_threshold": "0"})
        stream.codec_context.width, stream.codec_context.height = 192, 144
        for index in range(110):
            picture = av.VideoFrame.from_ndarray(scene(index), format="bgr24")
            picture.pts, picture.time_base = index + is_timed * (90 + index // 7 * 2), Fraction(1, 30)
            container.mux(stream.encode(picture))
        container.mux(stream.encode(None))
    assert_any_frame_is_reached(path)


def test_any_frame_of_a_recording_is_the_one_that_was_run():
    assert_any_frame_is_reached(next((ROOT / "tests" / "releases").rglob("*.h264")))


@pytest.mark.parametrize("form", ["i420", "nv12"])
def test_an_excerpt_has_the_frames_own_colours(form):
    image = cv2.GaussianBlur(scene(), (0, 0), 3)
    planes = cv2.cvtColor(image, cv2.COLOR_BGR2YUV_I420)
    if form == "nv12":
        planes[144:] = planes[144:].reshape(2, -1).T.reshape(72, 192)
    excerpt = Picture.of(planes, form).excerpt((20, 10, 120, 90), (50, 40))
    converted = Picture.of(planes, form).bgr()
    assert np.abs(excerpt - cv2.resize(converted[10:90, 20:120], (50, 40)).astype(float)).mean() < 2
    assert Colorimetry(True, True).to_bgr @ (54, 99, 255, 1) == pytest.approx((0, 0, 255), abs=1.5)


@pytest.mark.slow
def test_stepping_passes_over_dropped_and_damaged_lines_and_follows_a_growing_log(tmp_path):
    lines = [line_of(i) | ({"status": "dropped", "boxes": []} if i in (2, 3) else {}) for i in range(6)]
    run = write_run(tmp_path, [*lines[:5], "torn", lines[5]], ended=None)
    with skytile.view(run, serve=0) as viewer, (run / "predictions.jsonl").open("a", buffering=1) as log:
        client = Client(viewer.url)
        asked = (2, 1), (3, -1), (3, 0), (5, 1), (5, -1), (99, 1)
        assert [client.get("frame", line=at, step=step)["index"] for at, step in asked] == [4, 1, 3, 5, 4, 5]
        assert np.median(pixels(client.get("frame", line=6)["picture"])) == 70
        assert (len(client.objects()), client.get("state")["is_growing"]) == (3, False)
        assert client.get("frame", line=6)["objects"] == [1, 2, 3]
        assert len(client.get("frame")["tiles"]) == 4

        text = json.dumps(line_of(6))
        print(text[:50], end="", file=log, flush=True)
        assert client.get("state")["lines"] == 7
        print(text[50:], file=log)
        assert [client.get("state")[key] for key in ("lines", "is_growing")] == [8, True]
        assert client.get("state")["is_behind"]
        wait_until(lambda: client.objects()[3]["sightings"] == 3)
        wait_until(lambda: not client.get("state")["is_behind"])

        before = client.get("state")["id"]
        shutil.rmtree(run)
        write_run(tmp_path)
        assert (client.get("state")["id"] != before, client.get("state")["lines"]) == (True, FRAMES)


def test_moved_images_are_named_with_their_option(toy_bundle, scenes, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = skytile.run(toy_bundle, "scenes", tmp_path / "run", conf=0.01).folder
    monkeypatch.chdir(run)

    def frame(**options):
        with skytile.view(run, serve=0, **options) as viewer:
            return Client(viewer.url).get("frame", line=1)

    assert np.abs(pixels(frame()["picture"]) - scene(1).astype(float)).mean() < 6
    moved = scenes.rename(tmp_path / "moved")
    assert ("--source" in frame()["problem"], bool(frame()["boxes"])) == (True, True)
    assert "picture" in frame(source=moved)
    cv2.imwrite(str(moved / "1.png"), scene(1, (96, 72)))
    assert "another size" in frame(source=moved)["problem"]


def test_misses_and_false_boxes_are_those_of_score(cli, tmp_path):
    run, labels = write_run(tmp_path), write_labels(tmp_path)
    with skytile.view(run, serve=0, labels=labels) as viewer:
        client = Client(viewer.url)
        for conf in (0.25, 0.505, 0.8):
            score, counts = skytile.score(run, labels, conf=conf), client.get("timeline", bins=5, conf=conf)
            missed = score.slices["all"].n - score.slices["all"].found
            assert [sum(counts[kind]) for kind in ("boxes", "false", "missed")] == [
                score.boxes,
                score.false_positives,
                missed,
            ]
        assert client.get("next", of="errors", step=1) == 4
        assert client.get("next", of="errors", step=1, hidden=[2]) == 8
        assert client.get("next", of="errors", step=1, hidden=[2], line=8) is None
        frame = client.get("frame", line=8)
        assert (frame["false"], frame["labels"]["boxes"][-1]) == (
            [False, False, True],
            [100, 200, 112, 210, -1, 0],
        )
    labels.write_text(labels.read_text().replace("clip", "other").replace("_f0", "-"))
    done = cli("view", run, "--labels", labels, "--serve", 0)
    assert (done.code, "No frame of" in done.err) == (2, True)


@pytest.mark.ground
def test_a_basemap_lies_where_its_crs_says(tmp_path):
    import rasterio
    from rasterio.warp import transform

    (east,), (north,) = transform("EPSG:4326", "EPSG:32632", [8], [47])
    ground = np.zeros((3, 200, 200), np.uint8)
    ground[0, :100, 100:] = 255  # red to the north-east of 47° N, 8° E
    place = {"crs": "EPSG:32632", "transform": rasterio.Affine(1, 0, east - 100, 0, -1, north + 100)}
    with rasterio.open(tmp_path / "o.tif", "w", "GTiff", 200, 200, 3, dtype="uint8", **place) as file:
        file.write(ground)
    run = write_run(tmp_path)
    with skytile.view(run, serve=0, basemap=tmp_path / "o.tif") as viewer:
        bounds = {"west": 7.998, "east": 8.002, "south": 46.998, "north": 47.002}
        png = Client(viewer.url).get("basemap", **bounds, width=100, height=100)
    drawn = cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_UNCHANGED)
    assert drawn[[47, 53, 47, 5], [53, 53, 47, 53]].tolist() == [
        [0, 0, 255, 255],
        *[[0, 0, 0, 255]] * 2,
        [0] * 4,
    ]
    with pytest.raises(skytile.InputError, match="not a GeoTIFF"):
        skytile.view(run, serve=0, basemap=run / "run.json")
