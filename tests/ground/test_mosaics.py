"""Orthomosaics: each object once, where the georeferencing puts it."""

import csv
import json
import shutil
import subprocess
from pathlib import Path

import cv2
import numpy as np
import pytest

import skytile
from skytile_edge.chip import ChipShape
from skytile_edge.detectors.inference import Done
from skytile_edge.detectors.model import Model
from skytile_edge.formats.runlog import RunSettings
from skytile_edge.sources.mosaic import Mosaic
from tests.mosaics import GRIDS, misses_m, picture, places, scattered, write_chips, write_mosaic
from tests.paths import lacking
from tests.swept import export_spotter
from tests.viewer.runs import say

pytestmark = pytest.mark.ground
SIZE = 900, 700
TARGETS = scattered(SIZE)
PIXELS = picture(SIZE, TARGETS)


class Reds(Model):
    """Boxes whatever is red, to the pixel, and whole or cut."""

    class_names, settings = ("person",), RunSettings()

    def chip_shape(self, px_m):
        return ChipShape((100, 200), (100, 200), (12, 12))

    def submit(self, image, tiles=None):
        pixels = image.bgr().astype(int)
        is_red = (pixels[..., 2] - pixels[..., 1] > 128).astype(np.uint8)
        rows = [
            (x, y, x + w, y + h, 0.9, 0) for x, y, w, h, _ in cv2.connectedComponentsWithStats(is_red)[2][1:]
        ]
        return Done(skytile.Detections.from_rows(np.reshape(rows, (-1, 6)), self.class_names, False, {}))


@pytest.fixture(scope="module")
def spotter(tmp_path_factory):
    return export_spotter(tmp_path_factory.mktemp("spotter"))


def counted(model, source, out, **options):
    return skytile.objects(skytile.run(model, source, out, **options))


@pytest.mark.parametrize("grid", GRIDS)
@pytest.mark.parametrize("step", [None, 300, 220], ids=["whole", "chips that touch", "chips that overlap"])
def test_objects_on_the_seams_are_counted_once_and_gdal_reads_their_places(tmp_path, grid, step):
    if not shutil.which("ogrinfo"):
        lacking("ogrinfo is not installed")
    source = (
        write_chips(tmp_path / "in", PIXELS, grid, step=step)
        if step
        else write_mosaic(tmp_path / "a.tif", PIXELS, grid)
    )
    log = skytile.run(Reds(), source, tmp_path / "run")
    found = skytile.objects(log, out=[tmp_path / "a.geojson"])
    assert (
        sum(len(line.boxes) for line in log) > 1.2 * len(TARGETS) == 1.2 * len(found) and not found.warnings
    )
    command = ["ogrinfo", "-al", "-q", "-where", "kind = 'object'", tmp_path / "a.geojson"]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    lon_lat = np.array([line.strip()[7:-1].split() for line in lines if "POINT" in line], float)
    assert misses_m(lon_lat[:, ::-1], TARGETS, grid).max() < log.info.mosaic.px_m / 2
    sides_m = {"projected": (0.4, 0.4), "geographic": (0.445, 0.304), "turned": (0.488, 0.488)}[grid]
    assert np.median([(each.length_m, each.width_m) for each in found], axis=0) == pytest.approx(
        sides_m, abs=0.02
    )
    area_m2 = np.prod(SIZE) * np.prod(sides_m) / 64
    assert sum(band.area_m2 for band in found.coverage) == pytest.approx(area_m2, rel=0.01)


@pytest.mark.parametrize("tiles", [None, "auto"])
def test_a_bundle_sees_each_pixel_as_it_is(cli, spotter, tmp_path, tiles):
    source = write_mosaic(tmp_path / "a.tif", picture((3000, 500), targets := scattered((3000, 500), 61)))
    sure = "--conf", 0.5  # the toy gives a sliver of red a whole target's box
    done = cli(
        "run",
        spotter.folder,
        source,
        "--out",
        tmp_path / "run",
        *sure,
        *(["--tiles", tiles] if tiles else []),
    )
    assert done.code == 0 and "3000x500 px, at 5 cm" in done.out and "shrink" not in done.err
    detector, lines = (
        skytile.load(spotter, tiles=tiles).for_a_mosaic(),
        list(skytile.RunLog(tmp_path / "run")),
    )
    assert len(lines) > 1 and all(1 <= detector.plan(line.size).magnification < 1.15 for line in lines)
    assert all(np.isfinite(line.detections.ground).all() for line in lines)
    assert np.median(lines[0].detections["size_m"]) == pytest.approx(0.7, abs=0.02)
    found = skytile.objects(tmp_path / "run")
    assert misses_m([(each.lat, each.lon) for each in found], targets).max() < 0.15
    assert all(each.crop.is_file() and 3 < each.radius_m < 5 for each in found)
    rows = list(csv.DictReader((tmp_path / "run/objects/objects.csv").read_text().splitlines()))
    assert float(rows[0]["length_m"]) == pytest.approx(0.7, abs=0.1)
    assert {each.radius_m for each in skytile.objects(tmp_path / "run", gps_error_m=0.02)} == {0.13}


def test_an_object_that_is_larger_than_a_chip_is_one(tmp_path):
    pixels = picture(SIZE, [])
    pixels[150:420, 100:600] = 255, 0, 0
    (found,) = counted(Reds(), write_mosaic(tmp_path / "a.tif", pixels), tmp_path / "run")
    assert (found.length_m, found.width_m) == pytest.approx((25, 13.5), abs=0.05)
    assert misses_m([(found.lat, found.lon)], [(350, 285)]) < 0.025


@pytest.mark.parametrize(("gsd_cm", "side_px", "seen_cm"), [(10, 4, 10), (2.5, 16, 5)])
def test_gsd_resamples_it(cli, tmp_path, gsd_cm, side_px, seen_cm):
    log = skytile.run(Reds(), write_mosaic(tmp_path / "a.tif", PIXELS), tmp_path / "run", gsd_cm=gsd_cm)
    found = skytile.objects(log)
    assert np.median([each.box[2] - each.box[0] for each in found]) == side_px
    assert misses_m([(each.lat, each.lon) for each in found], TARGETS).max() < 0.08
    assert [band.cm_per_px for band in found.coverage] == [seen_cm]
    cv2.imwrite(str(tmp_path / "a.png"), PIXELS)
    with pytest.raises(skytile.InputError, match="--gsd-cm is for"):
        skytile.run(Reds(), tmp_path / "a.png", tmp_path / "other", gsd_cm=5)


@pytest.mark.parametrize(
    "form", ["alpha", "nodata", "black", "white", "16 bits", "float", "png", "two zones"]
)
def test_its_forms_and_its_empty_parts(tmp_path, form):
    targets = TARGETS[TARGETS[:, 0] < 430]
    pixels, more = picture(SIZE, TARGETS if form == "alpha" else targets), {}
    if form == "alpha":
        pixels, more = (
            np.dstack([pixels, np.tile(np.uint8(255) * (np.arange(900) < 450), (700, 1))]),
            {"alpha": "yes"},
        )
    else:
        pixels[:, 450:] = 255 * (form == "white")
    if form in ("16 bits", "float", "nodata"):
        pixels, more = (
            {"16 bits": pixels * np.uint16(9), "float": pixels / np.float32(255)}.get(form, pixels),
            {"nodata": 0},
        )
    if form == "png":
        source = write_chips(tmp_path / "in", pixels, suffix=".png", driver="PNG")
    elif form == "two zones":
        source = write_chips(tmp_path / "in", pixels, step=280)
        reproject(source / "280_280.tif", "EPSG:32631")
    else:
        source = write_mosaic(tmp_path / "a.tif", pixels, **more)
    log = skytile.run(Reds(), source, tmp_path / "run")
    found = skytile.objects(log)
    assert misses_m([(each.lat, each.lon) for each in found], targets).max() < 0.08
    assert [line.status == "skipped" for line in log] == [line.chip.window[0] >= 450 for line in log]
    assert sum(band.area_m2 for band in found.coverage) == pytest.approx(450 * 700 / 400, rel=0.04)
    assert all(each.crop for each in found) and not found.warnings


@pytest.mark.parametrize(("level", "more"), [(255, {}), (0, {}), (0, {"nodata": 0})])
def test_targets_on_plain_snow_or_black_are_found(tmp_path, level, more):
    pixels = np.where(PIXELS[..., :1] > PIXELS[..., 1:2], PIXELS, np.uint8(level))
    found = counted(Reds(), write_mosaic(tmp_path / "a.tif", pixels, **more), tmp_path / "run")
    assert misses_m([(each.lat, each.lon) for each in found], TARGETS).max() < 0.025


def reproject(path, crs):
    import rasterio.shutil
    from rasterio.vrt import WarpedVRT

    with rasterio.open(path) as file, WarpedVRT(file, crs=crs, add_alpha=True) as warped:
        rasterio.shutil.copy(warped, path.with_name("z.tif"))
    path.unlink()


def test_what_is_not_searched_in_a_folder_is_named(tmp_path):
    folder = write_chips(tmp_path / "in", PIXELS)
    write_mosaic(folder / "dsm.tif", np.ones((50, 50), np.float32))
    cv2.imwrite(str(folder / "report.png"), PIXELS)
    found = counted(Reds(), folder, tmp_path / "run")
    assert len(found) == len(TARGETS)
    assert [each.rpartition(": ")[2] for each in found.warnings] == ["dsm.tif", "report.png"]
    plain = skytile.run(Reds(), folder / "0_0.tif", tmp_path / "plain", pose="none")
    assert (plain.info.mosaic, [line.frame for line in plain]) == (None, ["0_0.tif"])


def test_a_mosaic_that_was_cut_short_is_searched_as_far_as_it_goes(tmp_path):
    path = write_mosaic(tmp_path / "a.tif", PIXELS, tiled=True)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(skytile.DamagedSourceError, match="chips of it could not be searched"):
        skytile.run(Reds(), path, tmp_path / "run")
    found = skytile.objects(tmp_path / "run")
    assert 0 < len(found) < len(TARGETS) / 2 and "Unreadable, and not searched" in "".join(found.warnings)
    assert sum(band.area_m2 for band in found.coverage) < np.prod(SIZE) / 400 / 2


def test_it_is_resumed_and_found_again_and_never_taken_for_another(tmp_path):
    path = write_mosaic(tmp_path / "a.tif", PIXELS)
    skytile.run(Reds(), path, tmp_path / "run", frames=7)
    with pytest.raises(skytile.InputError, match="another --gsd-cm"):
        skytile.run(Reds(), path, tmp_path / "run", resume=True, gsd_cm=10)
    log = skytile.run(Reds(), path, tmp_path / "run", resume=True)
    assert [line.index for line in log] == list(range(20))
    moved = path.rename(tmp_path / "b.tif")
    with pytest.raises(skytile.InputError, match="other pictures"):
        skytile.objects(log, source=write_mosaic(tmp_path / "c.tif", PIXELS[::-1].copy()))
    found = skytile.objects(log, source=moved)
    assert sum(each.crop is not None for each in found) == len(TARGETS)


@pytest.mark.parametrize("step", [None, 220])
def test_labels_of_its_files_are_scored_once_each(tmp_path, step):
    source = (
        write_chips(tmp_path / "in", PIXELS, step=step) if step else write_mosaic(tmp_path / "a.tif", PIXELS)
    )
    log, images, boxes = skytile.run(Reds(), source, tmp_path / "run"), [], []
    for at, file in enumerate(log.info.mosaic.files):
        images.append({"id": at, "file_name": file.name, "width": file.size[0], "height": file.size[1]})
        low, high = ((TARGETS - file.to_grid[2::3] + side).clip(0, file.size) for side in (-4, 4))
        for box in np.hstack([low, high - low])[(high > low).all(axis=1)].tolist():
            boxes.append({"id": len(boxes), "image_id": at, "category_id": 1, "bbox": box})
    labels = {"images": images, "annotations": boxes, "categories": [{"id": 1, "name": "person"}]}
    (tmp_path / "labels.json").write_text(json.dumps(labels))
    score = skytile.score(log.folder, tmp_path / "labels.json")
    assert (score.slices["all"].n, score.slices["all"].recall, score.precision) == (len(TARGETS), 1, 1)


def test_the_page_draws_it_at_any_zoom_and_its_labels_are_split_by_area(tmp_path):
    from skytile_ground.review.reviewer import Reviewer
    from skytile_ground.saved.folder import CountFolder
    from tests.viewer.runs import Client

    size = 5000, 800
    targets = scattered(size, 150)
    log = skytile.run(
        Reds(), write_mosaic(tmp_path / "a.tif", picture(size, targets), "turned"), tmp_path / "run"
    )
    skytile.objects(log)
    with skytile.view(log, serve=0) as viewer:
        client, (lat, lon) = Client(viewer.url), places(targets[:1], "turned")[0]
        assert client.get("frame", line=3)["picture"].startswith("data:image/jpeg")
        for reach, shares in ((2e-6, (0.9, 1)), (0.004, (0.01, 0.2))):
            bounds = {"west": lon - reach, "east": lon + reach, "south": lat - reach, "north": lat + reach}
            png = client.get("basemap", **bounds, width=101, height=101)
            drawn = cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_UNCHANGED)
            assert shares[0] <= drawn[..., 3].mean() / 255 <= shares[1]
            assert reach > 1e-3 or drawn[50, 50].tolist() == [0, 0, 255, 255]

    count = CountFolder(log).saved()
    reviewer = Reviewer(log.folder, count)
    for view in count.views.values():
        say(reviewer, view, "accepted")
    skytile.objects(log, yolo_out=tmp_path / "labels")
    windows = {line.frame: line.chip.window for line in log}
    train, val = (
        np.array(
            [
                windows[name.rpartition("/")[2]]
                for name in (tmp_path / f"labels/{side}.txt").read_text().split()
            ]
        )
        for side in ("train", "val")
    )
    assert len(train) > len(val) > 0 and train[:, 3].max() <= val[:, 1].max()
    assert not ((train[:, None, :2] < val[:, 2:]) & (train[:, None, 2:] > val[:, :2])).all(axis=2).any()


def test_learn_takes_it_as_chips_and_holds_out_an_area(tmp_path):
    from skytile_scoring.labels import read_labels
    from skytile_study.learning.from_labels import labelled_flights
    from skytile_study.learning.holdout import hold_out
    from skytile_study.learning.mosaic_footage import open_footage

    size = 17_000, 1300
    targets = scattered(size, 201)
    footage = open_footage(write_mosaic(tmp_path / "a.tif", picture(size, targets)))
    (tmp_path / "labels").mkdir()
    rows = np.column_stack([np.zeros(len(targets)), targets / size, np.full((len(targets), 2), 8) / size])
    np.savetxt(tmp_path / "labels/a.txt", rows, ["%d"] + ["%.9f"] * 4)
    (flight,) = labelled_flights(footage, read_labels(tmp_path / "labels"))
    assert sum(len(frame.xyxy) for frame in flight.frames) == len(targets)
    ((held_out,), frames) = hold_out([flight]).held_out, {frame.name: frame for frame in flight.frames}
    assert np.ptp([frame.chip.window[0] for frame in held_out.frames]) < size[0] / 5
    for name, image in held_out.pictures([frame.name for frame in held_out.frames]):
        x, y = frames[name].xyxy.reshape(-1, 2, 2).mean(axis=1).astype(int).T
        assert (image[y, x] == (0, 0, 255)).all() and len(x)


def test_a_long_pipeline_is_not_looked_for_on_the_disk():
    assert Mosaic.at(Path("videotestsrc ! " + "queue ! " * 60 + "appsink")) is None
