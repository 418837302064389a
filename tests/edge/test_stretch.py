"""16-bit frames that use a narrow range of their counts."""

import av
import cv2
import numpy as np
import pytest

import skytile
from skytile_edge.boxes import class_iou
from skytile_edge.sources import open_source
from skytile_edge.tiling.pixels import as_bgr
from skytile_edge.tiling.stretch import Stretch
from tests.paths import HIT_UAV, SHARED_ONNX
from tests.toys import scene
from tests.videos import QUICK_TO_LOAD

GREY = cv2.normalize(scene()[..., 1], None, 0, 255, cv2.NORM_MINMAX)


def radiometric(grey, low=6750, span=320):
    return (low + grey * (span / 255)).round().astype(np.uint16)


def test_a_speck_on_flat_ground_is_white_on_black():
    counts = np.full((512, 640), 6750, np.uint16)
    counts[200:220, 300:308] = 7070
    assert np.array_equal(as_bgr(counts)[..., 0], (counts > 7000) * 255)


def test_stuck_pixels_and_empty_corners_do_not_set_the_range():
    counts = radiometric(GREY)
    counts[:8, :8], counts[50, 50], counts[60, 60], counts[70, 70] = 0, 65535, 16383, 12
    assert Stretch()(counts)[1] == (6750, 7070)


@pytest.mark.parametrize("suffix", [".png", ".tif", ".pgm", ".ppm"])
def test_a_still_is_stretched_and_the_log_says_how(cli, toy_bundle, tmp_path, suffix):
    counts = radiometric(np.dstack([GREY] * 3) if suffix == ".ppm" else GREY)
    cv2.imwrite(str(path := tmp_path / f"a{suffix}"), counts)
    assert np.abs(next(open_source(path).frames).image[..., 0].astype(int) - GREY).max() <= 1
    for name, option, ends in (("a", [], [6750, 7070]), ("b", ["--stretch", "6000, 8000"], [6000, 8000])):
        done = cli("run", toy_bundle, path, "--out", tmp_path / name, *option, *QUICK_TO_LOAD)
        (line,) = skytile.RunLog(tmp_path / name)
        assert (line.extra["stretch"], "--stretch LOW,HIGH" in done.err) == (ends, not option)
    assert (
        "--stretch is '9,1'" in cli("run", toy_bundle, path, "--out", tmp_path / "c", "--stretch", "9,1").err
    )


def test_a_still_keeps_the_last_range_only_if_it_is_alike():
    stretch = Stretch()
    ranges = [stretch(radiometric(GREY, low))[1] for low in (6750, 6755, 6900, 30000)]
    assert ranges == [(6750, 7070), (6750, 7070), (6900, 7220), (30000, 30320)]


def test_a_video_holds_steady_as_something_hot_enters_and_starts_afresh_at_a_cut(tmp_path):
    frames = [radiometric(GREY) for _ in range(6)] + [radiometric(GREY, 9000)]
    for frame in frames[3:6]:
        frame[:10, :10] = 9000
    with av.open(str(tmp_path / "a.mkv"), "w") as container:
        stream = container.add_stream("ffv1", 30, width=192, height=144, pix_fmt="gray16le")
        for frame in [*(av.VideoFrame.from_ndarray(frame, format="gray16le") for frame in frames), None]:
            container.mux(stream.encode(frame))
    read = list(open_source(tmp_path / "a.mkv").frames)
    assert np.abs(np.diff([frame.image[20:].mean() for frame in read[:6]])).max() < 2
    assert read[0].stretch == (6750, 7070) < read[5].stretch
    assert read[6].stretch == (9000, 9320)


@pytest.mark.shared
@pytest.mark.slow
def test_narrow_thermal_images_give_the_boxes_of_their_originals(tmp_path):
    random, paths = np.random.default_rng(0), sorted((HIT_UAV / "images").iterdir())
    (tmp_path / "narrow").mkdir()
    for path in paths:
        counts = radiometric(cv2.imread(str(path), 0), random.integers(6700, 6800), random.integers(200, 600))
        cv2.imwrite(str(tmp_path / "narrow" / f"{path.stem}.tif"), counts)
    bundle = skytile.export(SHARED_ONNX, tmp_path / "b", frame="640x512", tiles="1x1", imgsz=640)
    runs = (
        skytile.run(bundle, source, tmp_path / "runs" / source.name)
        for source in (HIT_UAV / "images", tmp_path / "narrow")
    )
    kept = np.concatenate(
        [(class_iou(a.boxes, b.boxes) >= 0.5).any(axis=1) for a, b in zip(*runs, strict=True)]
    )
    print(f"{kept.sum()} of {len(kept)} boxes")
    assert len(kept) > 1000
    assert kept.mean() >= 0.9
