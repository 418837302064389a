import errno
import os

import cv2
import numpy as np
import PIL.Image
import pytest
import tifffile

import skytile
from skytile_edge.errors import DamagedSourceError, InputError
from skytile_edge.sources import open_source, sample_frames
from skytile_edge.sources.image_files import read_image, upright_size
from skytile_edge.sources.photo_folder import list_photos
from tests.toys import scene

COLOUR = scene() // 64 * 64  # few enough colours for a palette
GREY = cv2.cvtColor(scene(), cv2.COLOR_BGR2GRAY)


def picture(bgr):
    return PIL.Image.fromarray(bgr[:, :, ::-1])


def names(source):
    return [frame.name for frame in open_source(source).frames]


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize(
    ("pixels", "clean"),
    [
        pytest.param(COLOUR, COLOUR, id="colour"),
        pytest.param(GREY, GREY, id="grey"),
        pytest.param(GREY.astype(np.uint16) * 257, GREY, id="16-bit grey"),
        pytest.param(GREY.astype(np.uint16) * 256, GREY, id="16-bit grey, shifted"),
        pytest.param(GREY.astype(np.uint16), GREY, id="8-bit values in 16 bits"),
        pytest.param(COLOUR.astype(np.uint16) * 257, COLOUR, id="16-bit colour"),
        pytest.param(COLOUR.astype(np.uint16), COLOUR, id="8-bit colour in 16 bits"),
        pytest.param(np.dstack([COLOUR, np.full_like(GREY, 255)]), COLOUR, id="RGBA"),
    ],
)
def test_every_depth_reads_as_its_clean_copy(tmp_path, pixels, clean, suffix):
    cv2.imwrite(str(tmp_path / f"a{suffix}"), pixels)
    np.testing.assert_array_equal(read_image(tmp_path / f"a{suffix}"), np.dstack([clean] * 3)[:, :, :3])


@pytest.mark.parametrize("suffix", [".png", ".gif", ".bmp"])
def test_a_palette_image(tmp_path, suffix):
    picture(COLOUR).quantize(256).save(tmp_path / f"a{suffix}")
    np.testing.assert_array_equal(read_image(tmp_path / f"a{suffix}"), COLOUR)


@pytest.mark.parametrize("suffix", [".png", ".tif", ".jpg"])
@pytest.mark.parametrize(("orientation", "quarter_turns"), [(3, 2), (6, 1), (8, -1)])
def test_exif_rotation_is_undone(tmp_path, orientation, quarter_turns, suffix):
    exif = PIL.Image.Exif()
    exif[0x0112] = orientation
    quality = {"quality": 100, "subsampling": 0} if suffix == ".jpg" else {}
    picture(np.rot90(scene(), quarter_turns)).save(tmp_path / f"a{suffix}", exif=exif, **quality)
    np.testing.assert_allclose(
        read_image(tmp_path / f"a{suffix}").astype(int), scene(), atol=5 * (suffix == ".jpg")
    )


def test_a_folder_as_people_keep_it(tmp_path):
    wanted = ["f2.PNG", "f10.JPG", "Überflug 空.jpeg"]
    for name in [*wanted, ".hidden.png"]:
        picture(scene()).save(tmp_path / name)
    for name in ("._f2.PNG", "Thumbs.db", "notes.txt", "f2.txt"):
        (tmp_path / name).write_text("not an image")
    (tmp_path / "folder.jpg").mkdir()
    assert names(tmp_path) == wanted
    assert open_source(tmp_path).warnings == []


def keep(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        picture(scene()[:8, :8]).save(folder / name)
    return list(names)


def test_a_folder_is_read_to_any_depth(tmp_path):
    wanted = keep(tmp_path, "top.png", "a/b/c/d/e/f.jpg", "DCIM/99MEDIA/1.JPG", "DCIM/100MEDIA/1.JPG")
    keep(tmp_path, "__MACOSX/a.png", ".Trashes/a.jpg", "DCIM/@eaDir/a.jpg", "$RECYCLE.BIN/a.jpg")
    (tmp_path / "DCIM" / "loop").symlink_to(tmp_path)
    (tmp_path / "DCIM" / "above").symlink_to(tmp_path.parent)
    assert (names(tmp_path), open_source(tmp_path).warnings) == (wanted, [])


@pytest.mark.parametrize(
    "derived",
    [
        "PRIVATE/M4ROOT/THMBNL/C0001T01.JPG",
        "MISC/THM/100/a.jpg",
        "images/thumbnails/a.jpg",
        "images/a_thumb.jpg",
        "images/a_mask.png",
        "a.depth.png",
        "masks/other.png",
        "seq1/Labels/a.png",
        "SegmentationClass/a.png",
        "rgb_color_image_masks/a.png",
        "labels/a.tif",
    ],
)
def test_thumbnails_and_label_masks_are_named_and_not_searched(tmp_path, derived):
    keep(tmp_path, "images/a.jpg", derived)
    assert names(tmp_path) == ["images/a.jpg"]
    assert [note.partition("Left out: ")[2] for note in open_source(tmp_path).warnings] == [derived]


def test_photos_are_searched_whatever_their_folder_is_called(tmp_path):
    wanted = keep(tmp_path, "a.jpg", "labels/a.jpg", "masks/b.tif", "Thumb Butte/a.jpg", "to_label/c.png")
    (tmp_path / "labels" / "run.json").touch()
    assert names(tmp_path) == wanted
    keep(tmp_path, "thumbnails/a.jpg")
    assert names(tmp_path / "thumbnails") == ["a.jpg"]


@pytest.mark.parametrize("out", ["", "runs/a", "frames"])
def test_what_skytile_wrote_among_the_photos_is_not_searched(toy_bundle, scenes, out):
    keep(scenes, "frames/mine.jpg")
    wanted = names(scenes)
    skytile.run(toy_bundle, scenes, scenes / out, annotate=True, record=True)
    skytile.objects(scenes / out)
    assert len(list(scenes.rglob("crops/*.jpg"))) > 0
    assert (names(scenes), len(wanted)) == (wanted, 4)


def test_a_run_with_no_stamps_is_known_by_its_manifest(tmp_path):
    keep(tmp_path, "run/annotated/DCIM/a.jpg", "run/frames/0000/a.jpg")
    (tmp_path / "run" / "run.json").touch()
    with pytest.raises(InputError, match="skytile's own pictures do not count"):
        open_source(tmp_path)


def test_a_video_on_a_card_is_named(tmp_path):
    (media := tmp_path / "DCIM/100MEDIA").mkdir(parents=True)
    (media / "DJI_0002.MP4").touch()
    keep(tmp_path, "MISC/THM/100/DJI_0002.jpg")
    with pytest.raises(InputError, match=r"by its own name, such as .*DJI_0002.MP4"):
        open_source(tmp_path)
    keep(media, "DJI_0001.JPG")
    assert open_source(tmp_path).warnings[-1].endswith("Left out: DCIM/100MEDIA/DJI_0002.MP4")


def test_an_unreadable_subfolder_spoils_the_run(cli, toy_bundle, scenes, tmp_path, monkeypatch):
    keep(scenes, "locked/a.jpg", "lost+found/a.jpg")
    (scenes / "card").symlink_to(tmp_path / "not mounted")
    scandir = os.scandir

    def refusing(path):
        if str(path).endswith(("locked", "lost+found")):
            raise PermissionError(errno.EACCES, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refusing)
    assert cli("run", toy_bundle, scenes, "--out", tmp_path / "run").code == 1
    log = skytile.RunLog(tmp_path / "run")
    assert len(list(log)) == 3
    assert log.info.ended.endswith("card/ (No such file or directory), locked/ (Permission denied).")


@pytest.mark.parametrize("leaves_mount_point", [False, True])
def test_a_card_that_is_pulled_ends_the_source_at_once(tmp_path, leaves_mount_point):
    keep(card := tmp_path / "card", *(f"DCIM/{index}.jpg" for index in range(9)))
    frames = open_source(card).frames
    assert [next(frames).status for _ in range(6)] == ["ok"] * 6
    card.rename(tmp_path / "gone")
    if leaves_mount_point:
        card.mkdir()
    with pytest.raises(DamagedSourceError, match=r"3 of the 9 photos .* not searched \(the folder has gone"):
        next(frames)


def test_the_rest_is_searched_when_one_photo_vanishes(scenes):
    frames = open_source(scenes).frames
    (scenes / "1.png").unlink()
    assert [next(frames).status for _ in range(3)] == ["ok", "unreadable", "ok"]
    with pytest.raises(DamagedSourceError, match=r"1 of the 3 photos .*1.png: No such file"):
        next(frames)


def test_a_folder_of_mostly_broken_photos_is_damaged(scenes):
    for name in ("0.png", "1.png"):
        (scenes / name).write_bytes(b"")
    with pytest.raises(DamagedSourceError, match="2 of the 3 photos"):
        names(scenes)


def test_unreadable_images_keep_their_place(scenes):
    picture(scene()).save(scenes / "1.jpg")
    (scenes / "1.jpg").write_bytes((scenes / "1.jpg").read_bytes()[:3000])
    (scenes / "2.jpg").touch()
    PIL.Image.new("L", (20000, 1)).save(scenes / "3.png")
    frames = list(open_source(scenes).frames)
    assert [frame.status for frame in frames] == ["ok", "unreadable", "ok", "unreadable", "ok", "unreadable"]
    assert "truncated" in frames[1].error
    assert "limit is 16384 px" in frames[5].error
    assert len(sample_frames(scenes, 10)) == 3


def test_a_source_with_nothing_to_read(tmp_path):
    with pytest.raises(InputError, match="holds no images"):
        open_source(tmp_path)
    with pytest.raises(InputError, match="does not exist"):
        open_source(tmp_path / "missing.jpg")
    (tmp_path / "a.jpg").touch()
    with pytest.raises(DamagedSourceError, match="No image could be read"):
        names(tmp_path)


@pytest.mark.parametrize("planar", ["contig", "separate"])
@pytest.mark.parametrize("photometric", ["rgb", "minisblack"])
@pytest.mark.parametrize(("compression", "bands"), [(None, 3), ("lzw", 3), ("zstd", 4), ("deflate", 5)])
def test_a_tiff_of_several_bands_in_any_layout(tmp_path, planar, photometric, compression, bands):
    pixels = np.full((64, 48, bands), np.array([40, 120, 200, 255, 7][:bands]) * 256, np.uint16)
    pixels = np.moveaxis(pixels, 2, 0) if planar == "separate" else pixels
    tifffile.imwrite(
        tmp_path / "a.tif", pixels, photometric=photometric, planarconfig=planar, compression=compression
    )
    np.testing.assert_array_equal(read_image(tmp_path / "a.tif"), np.full((64, 48, 3), (200, 120, 40)))


@pytest.mark.parametrize("compression", ["webp", "jpeg"])
def test_a_tiled_orthophoto_with_a_lossy_codec(tmp_path, compression):
    pixels = np.full(
        (256, 384, 3), (40, 120, 200), np.uint8
    )  # whole tiles: padding would bleed into the edge
    tifffile.imwrite(tmp_path / "a.tif", pixels, tile=(128, 128), compression=compression)
    np.testing.assert_allclose(read_image(tmp_path / "a.tif").astype(int), pixels[..., ::-1], atol=3)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_tiff_is_turned_as_a_png_is(tmp_path, orientation):
    exif = PIL.Image.Exif()
    exif[0x0112] = orientation
    for name in ("a.png", "a.tif"):
        picture(scene()).save(tmp_path / name, exif=exif)
        assert upright_size(tmp_path / name) == read_image(tmp_path / name).shape[1::-1]
    np.testing.assert_array_equal(read_image(tmp_path / "a.tif"), read_image(tmp_path / "a.png"))


def test_a_tiff_whose_values_do_not_fit_is_refused(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.arange(-32, 32, dtype=np.int16).reshape(8, 8))
    with pytest.raises(InputError, match="run from -32 to 31"):
        read_image(tmp_path / "a.tif")


@pytest.mark.slow
def test_a_mosaic_is_held_to_our_limit_and_not_to_pillows(tmp_path):
    PIL.Image.new("L", (14000, 14000), 90).save(tmp_path / "a.png", compress_level=1)
    assert read_image(tmp_path / "a.png").shape == (14000, 14000, 3)
    PIL.Image.new("1", (30000, 30000)).save(tmp_path / "a.png", compress_level=1)
    with pytest.raises(InputError, match="limit of 16384 px"):
        read_image(tmp_path / "a.png")


def test_a_place_name_makes_no_mask_and_every_raw_file_is_named(tmp_path):
    photos = ["Hutt/DJI_0001.TIF", "segment2/DJI_0001.TIF", "Wellington/DJI_0001.TIF"]
    for name in (*photos, "gtFine/DJI_0001.TIF", "a.ARW", "b.MTS"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    folder = list_photos(tmp_path)
    assert (folder.photos, folder.other_media) == (photos, ["a.ARW", "b.MTS"])
