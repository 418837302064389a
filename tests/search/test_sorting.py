"""A card is sorted by camera and by flight, and each of its files is searched or has a reason."""

import shutil
from datetime import datetime, timedelta

import cv2
import numpy as np
import pytest

from benchmarks.photos import DJI, attributes, write_photo
from skytile_edge.sources.image_files import read_pixels
from skytile_ground.search import card as cards
from skytile_ground.search.card import in_runs, read_card
from skytile_ground.search.flight_logs import log_for
from skytile_ground.search.media import digest_of
from tests.mosaics import write_mosaic
from tests.search.cards import GROUND
from tests.videos import write_video

COLOUR = GROUND[:144, :192, ::-1]
GREY = cv2.cvtColor(COLOUR, cv2.COLOR_RGB2GRAY)
IRONBOW = cv2.applyColorMap(cv2.equalizeHist(GREY), cv2.COLORMAP_INFERNO)[..., ::-1]


def cameras(card):
    return {each.name: each.camera for each in card.media}


@pytest.mark.parametrize(
    ("name", "pixels", "tags", "camera"),
    [
        ("DJI_0001.JPG", COLOUR, {}, "wide"),
        ("DJI_0001.JPG", GREY, {}, "thermal"),
        ("DJI_0001.JPG", IRONBOW, {}, "thermal"),
        ("DJI_0001.JPG", GREY // 10, {}, "wide"),
        ("DJI_0001.JPG", cv2.resize(GREY, (2400, 1800)), {}, "wide"),
        ("dji_0001_w.jpg", GREY, {}, "wide"),
        ("DJI_0001_Z_point3.JPG", COLOUR, {}, "zoom"),
        ("DJI_0001.JPG", COLOUR, {"FocalLengthIn35mmFilm": 162}, "zoom"),
        ("IRX_0001.JPG", GREY // 10, {}, "thermal"),
        ("a.JPG", GREY, {"xmp": attributes("drone-dji", DJI | {"ImageSource": "ZoomCamera"})}, "zoom"),
    ],
    ids=["colour", "grey", "palette", "night", "fog", "by name", "zoom", "tele", "cold", "by tag"],
)
def test_the_camera_of_a_photo(tmp_path, name, pixels, tags, camera):
    write_photo(tmp_path / name, pixels=pixels, **tags)
    assert cameras(read_card(tmp_path)) == {name: camera}


def test_a_grey_photo_among_its_cameras_coloured_ones_is_not_thermal(tmp_path):
    for at, pixels in enumerate((COLOUR, GREY)):
        write_photo(tmp_path / f"DJI_000{at}.JPG", pixels=pixels, Model="FC3411")
    assert set(cameras(read_card(tmp_path)).values()) == {"wide"}


def test_each_file_that_is_not_searched_has_a_reason(tmp_path):
    reasons = {
        "DCIM/100/DJI_0001_S.JPG": "screen",
        "DCIM/PANORAMA/100_0002/DJI_0001.JPG": "panorama",
        "MISC/THM/100/DJI_0001.jpg": "thumbnail",
        "DCIM/100/DJI_0003_T.JPG": "palette",
    }
    for name in ("DCIM/100/DJI_0001_W.JPG", *reasons):
        write_photo(tmp_path / name, pixels=COLOUR)
    others = {
        "DCIM/100/DJI_0001_W.DNG": "its JPEG",
        "DCIM/100/DJI_0002.DNG": "RAW",
        "DCIM/100/DJI_0004.LRF": "preview",
        "DCIM/100/DJI_0004.SRT": "with its video",
        "DCIM/100/DJI_0005.SRT": "no video",
        "DCIM/100/DJI_0006.MP4": "not an image or a video",
        "DCIM/100/DJI_0007.JPG": "cannot be read",
        "DCIM/100/._DJI_0001_W.JPG": "hidden",
        "notes.txt": "not a photo",
        "log.csv": "flight log",
    }
    for name in others:
        (tmp_path / name).write_text("?")
    write_video(tmp_path / "DCIM/100/DJI_0004.MP4")
    card, reasons = read_card(tmp_path), reasons | others
    assert list(cameras(card)) == ["DCIM/100/DJI_0001_W.JPG", "DCIM/100/DJI_0004.MP4"]
    assert card.reasons.keys() == reasons.keys()
    assert [name for name, why in reasons.items() if why not in card.reasons[name]] == []
    assert sorted(name[-8:] for name in card.lost) == ["0002.DNG", "0006.MP4", "0007.JPG", "03_T.JPG"]
    assert card.warnings[0].startswith("Not searched: 4 files")


def test_a_run_is_one_cameras_flight_whatever_its_folders(tmp_path, monkeypatch):
    monkeypatch.setattr(cards, "MOST_IN_A_RUN", 4)
    for at, minutes in enumerate((0, 1, 2, 60, 61, 62, 63, 64)):
        taken = f"{datetime(2026, 5, 1) + timedelta(minutes=minutes):%Y:%m:%d %H:%M:%S}"
        write_photo(tmp_path / f"10{at % 2}MEDIA/{at}.JPG", pixels=COLOUR, DateTimeOriginal=taken)
    runs = [[int(each.name[-5]) for each in run] for run in in_runs(read_card(tmp_path).media)]
    assert runs == [[0, 1, 2], [3, 4, 5], [6, 7]]


@pytest.mark.parametrize("suffix", [".jpg", ".bmp"])
def test_large_pictures_that_differ_by_a_speck_are_told_apart(tmp_path, suffix):
    image = np.random.default_rng(0).integers(0, 255, (1000, 1000, 3), np.uint8)
    cv2.imwrite(str(tmp_path / f"a{suffix}"), image)
    image[530:536, 400:406] = 0
    cv2.imwrite(str(tmp_path / f"b{suffix}"), image)
    a, b = sorted(tmp_path.iterdir())
    assert digest_of(shutil.copy(a, tmp_path / f"c{suffix}")) == digest_of(a) != digest_of(b)


def test_a_jpeg_has_the_same_pixels_whoever_decodes_it(tmp_path):
    path = write_photo(tmp_path / "a.jpg", pixels=COLOUR)
    quick = read_pixels(path)
    path.write_bytes(path.read_bytes() + b"a trailer")
    assert (read_pixels(path) == quick).all()


@pytest.mark.parametrize(("name", "is_taken"), [("clip.csv", True), ("other.csv", False)])
def test_a_table_of_plain_seconds_goes_only_with_the_video_of_its_name(tmp_path, name, is_taken):
    write_video(tmp_path / "clip.mp4")
    rows = (f"{t},{47 + t / 1e5},8,40,0,90" for t in np.arange(0, 3, 0.1))
    (tmp_path / name).write_text("\n".join(["t,lat,lon,height_m,yaw_deg,pitch_deg", *rows]))
    (tmp_path / "crew.csv").write_text("name,radio\na,1")
    card = read_card(tmp_path)
    assert log_for(card, card.media) == (name if is_taken else None)


@pytest.mark.parametrize("place", [None, (47, 8)])
def test_photos_take_a_log_only_for_what_their_tags_lack(tmp_path, place):
    write_photo(tmp_path / "a.JPG", place=place, pixels=COLOUR)
    (tmp_path / "poses.csv").write_text("image,lat,lon,height_m,yaw_deg,pitch_deg\na.JPG,47,8,40,0,90")
    card = read_card(tmp_path)
    assert log_for(card, card.media) == (None if place else "poses.csv")


@pytest.mark.ground
def test_heights_are_never_searched_and_a_mosaic_is_judged_by_all_of_it(tmp_path):
    colour = cv2.resize(COLOUR, (900, 900))
    heights = colour[..., 1].astype(np.float32)
    colour[150:750, 150:750] = 255
    files = {
        "a/ortho.tif": colour,
        "a/result.tif": heights,
        "thermal/dsm.tif": heights,
        "thermal.tif": heights,
    }
    for name, pixels in files.items():
        write_mosaic(tmp_path / name, pixels)
    card = read_card(tmp_path)
    assert cameras(card) == {"a/ortho.tif": "wide", "thermal.tif": "thermal"}
    assert sorted(card.lost) == ["a/result.tif", "thermal/dsm.tif"]


def test_what_may_show_ground_is_searched_or_warned_of(tmp_path):
    write_photo(tmp_path / "sector3_t.jpg", pixels=COLOUR)
    (tmp_path / "Preview").mkdir()
    for name in ("Preview/1.jpg", "a.insv", "b.wmv"):
        (tmp_path / name).write_bytes(bytes(3 << 20))
    card = read_card(tmp_path)
    assert (cameras(card), len(card.lost)) == ({"sector3_t.jpg": "wide"}, 3)
