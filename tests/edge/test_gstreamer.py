"""Real pipelines. They need an OpenCV with GStreamer, so CI runs them on Debian's."""

import re

import cv2
import numpy as np
import pytest

from skytile_edge.sources import open_source
from tests.paths import ROOT, lacking
from tests.videos import write_video

pytestmark = pytest.mark.gstreamer
FULL_RANGE = "1:3:0:0", "1:4:0:0"
COLOUR = "videotestsrc num-buffers=3 pattern=solid-color foreground-color=0xffc83214 ! video/x-raw"


@pytest.fixture(autouse=True)
def needs_gstreamer():
    if not cv2.videoio_registry.hasBackend(cv2.CAP_GSTREAMER):
        lacking("this OpenCV has no GStreamer")


@pytest.mark.parametrize("size", [(1920, 1080), (854, 480)])
@pytest.mark.parametrize(
    "end",
    [
        *(f"{form} ! appsink" for form in ("BGR", "BGRx", "BGRA", "RGB", "RGBA", "xRGB")),
        *(f"{form} ! appsink" for form in ("NV12", "NV21", "I420", "YV12", "YUY2", "UYVY")),
        *(f"NV12,colorimetry={each} ! appsink" for each in ("bt709", "bt601")),
        *(f"RGB ! videoconvert ! video/x-raw,format=NV12,colorimetry={each}" for each in FULL_RANGE),
        "NV12 ! identity ! appsink name=mine drop=true",
        "I420 ! videoconvert ! appsink",
        "NV12",
    ],
)
def test_every_format_gives_the_same_colour(size, end):
    frames = list(open_source("{},width={},height={},format={}".format(COLOUR, *size, end)).frames)
    assert frames[-1].size == size
    assert np.abs(frames[-1].image[::7, ::7] - np.array([20, 50, 200])).max() <= 3


def test_a_format_that_a_gpu_reads_is_kept_and_so_are_16_bits():
    assert [each.picture.form for each in open_source(f"{COLOUR},format=NV12").frames] == ["nv12"] * 3
    ramp = "videotestsrc num-buffers=1 pattern=gradient ! video/x-raw,format=GRAY16_LE ! appsink"
    assert [each.stretch for each in open_source(ramp, stretch=(6000, 9000)).frames] == [(6000, 9000)]


@pytest.mark.parametrize("sink", ["", " ! appsink drop=true max-buffers=1"])
def test_a_file_keeps_its_frames_and_their_times(tmp_path, sink):
    path = write_video(tmp_path / "a.avi", 30, "mjpeg", fps=15)
    source = open_source(f"filesrc location={path} ! decodebin{sink}")
    assert [frame.t for frame in source.frames] == pytest.approx(np.arange(30) / 15)
    assert (source.is_live, source.kind) == (False, "video")


def test_the_systems_opencv_has_every_name_that_skytile_uses():
    """It is older than any that pip would install."""
    paths = (*ROOT.glob("*/skytile_*/**/*.py"), *ROOT.glob("skytile/**/*.py"))
    names = {name for path in paths for name in re.findall(r"\bcv2\.(\w+)", path.read_text())}
    assert len(names) > 100 and [name for name in names if not hasattr(cv2, name)] == []
