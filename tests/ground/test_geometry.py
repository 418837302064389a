"""Rays onto flat ground and terrain, against a camera model that shares no code with them."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.positions import Errors
from benchmarks.surveys import ORIGIN, Shot, degrees, hills, write_hills
from skytile import InputError
from skytile_edge.formats.pose_record import pose_from_json, pose_to_json
from skytile_ground.geometry import errors, rotations
from skytile_ground.geometry.cameras import Cameras
from skytile_ground.geometry.casting import cast
from skytile_ground.geometry.earth import Plane
from skytile_ground.geometry.terrain import Terrain
from skytile_ground.pose.advice import unmet

PLACES = [
    (47.0, 8.0),
    (46.8, -92.0),
    (-34.2, -58.9),
    (-20.3, 149.0),
    (-16.8, 179.9999),
    (65.0, -179.9999),
    (0.0, 0.0),
]
WIDE = 685, 683, 515, 340, -0.267, 0.112, 0.0009, -0.0004, -0.033


def hits_of(shot, pixels, origin=ORIGIN, terrain=None):
    cameras = Cameras.of([pose_from_json(shot.pose(origin))])
    return cast(cameras, np.zeros(len(pixels), int), np.array(pixels, float), terrain)


def misses_m(hits, points, origin=ORIGIN):
    return Errors.of(np.column_stack([hits.lat, hits.lon, hits.radius_m]), degrees(points, origin)).error_m


@settings(max_examples=60)
@given(st.sampled_from(PLACES), st.floats(0, 360), st.floats(35, 100), st.floats(-180, 180), st.booleans())
def test_a_pixel_lands_where_its_point_is(origin, yaw, down, roll, is_bent):
    shot = Shot(3, -4, 60, yaw, down, roll, (1024, 683), WIDE if is_bent else (*WIDE[:4], 0, 0, 0, 0, 0))
    points = np.pad(np.random.default_rng(0).uniform(-150, 150, (800, 2)), [(0, 0), (0, 1)])
    pixels, seen = shot.project(points)
    hits = hits_of(shot, pixels, origin)
    assert misses_m(hits, points[seen], origin).max() < 0.05
    assert (np.abs(hits.lon) <= 180).all()


@given(st.floats(0, 359), st.sampled_from([0, 30, 89.99, 90, 95]), st.floats(-80, 80))
def test_angles_come_back_as_the_same_attitude(yaw, down, roll):
    axes = rotations.matrix(yaw, down, roll)
    again = rotations.angles(axes)
    np.testing.assert_allclose(rotations.matrix(*again), axes, atol=1e-6)
    assert again[1] == pytest.approx(down, abs=1e-4)


@pytest.mark.parametrize("parameter", range(5))
def test_each_error_of_pose_moves_a_point_as_stated(parameter):
    shot, pixels = Shot(0, 0, 60, 70, 50), [(100, 80), (900, 500)]
    hits, plane, sigmas = hits_of(shot, pixels), Plane(*ORIGIN), errors.sigmas(pose_from_json(shot.pose()))
    nudge = np.eye(6)[parameter] * (*sigmas[:3], np.degrees(sigmas[3]), -np.degrees(sigmas[4]), 0) / 100
    moved = hits_of(shot.misread(nudge.tolist()), pixels)
    shift = plane.to_xy(moved.lat, moved.lon) - plane.to_xy(hits.lat, hits.lon)
    np.testing.assert_allclose(shift * 100, hits.effects[:, :, parameter], atol=0.01)


@pytest.mark.parametrize("narrow", [1, 0.7, 0.4, 0.05])
def test_the_radius_holds_19_in_20_whatever_the_shape(narrow):
    samples = np.random.default_rng(0).normal(0, (2, 2 * narrow), (40_000, 2))
    radius = errors.radius_m(np.diag([4, 4 * narrow**2])[None])
    assert (np.hypot(*samples.T) < radius).mean() == pytest.approx(0.95, abs=0.007)


def test_the_radius_grows_with_the_slant_and_the_horizon_has_no_position():
    hits = hits_of(Shot(0, 0, down=10), [(512, 560), (512, 300), (512, 220), (512, 10)])
    assert hits.radius_m[1] > 4 * hits.radius_m[0]
    assert np.isnan([hits.lat[2:], hits.radius_m[2:]]).all()
    assert np.isnan(hits_of(Shot(0, 0, up=-2.4), [(512, 288)]).lat).all()


def test_a_logged_pose_comes_back_whole_and_a_damaged_one_as_unknown():
    pose = pose_from_json(Shot(0, 0, lens=WIDE).pose())
    assert pose_from_json(pose_to_json(pose)).lens == pose.lens
    damaged = pose_from_json({"lat": "47", "lon": 8, "lens": {"fx": None}, "airframe_deg": 3})
    assert (damaged.lat, damaged.lon, damaged.lens, damaged.airframe_deg) == (None, 8, None, None)


def on_hills(count=400):
    points = np.random.default_rng(0).uniform(-150, 150, (count, 2))
    return np.column_stack([points, hills(*points.T)])


@pytest.mark.ground
@pytest.mark.parametrize(
    ("crs", "origin"),
    [
        ("EPSG:32632", (47.0, 11.9)),
        ("EPSG:4326", (-34.2, -58.9)),
        ("EPSG:4326", (-16.8, -179.9999)),
        ("EPSG:3857", (60.0, 25.0)),
        ("EPSG:2263", (40.7, -73.9)),
        ("EPSG:31254", (47.2, 10.3)),
    ],
    ids=["UTM's edge", "degrees", "across 180", "Mercator", "feet", "another datum"],
)
def test_terrain_in_any_crs(tmp_path, crs, origin):
    terrain, shot = Terrain(write_hills(tmp_path / "a.tif", crs, 300, 300, origin)), Shot(0, -80, 130, 10, 65)
    pixels, seen = shot.project(points := on_hills())
    assert misses_m(hits_of(shot, pixels, origin, terrain), points[seen], origin).max() < 0.3
    assert np.median(misses_m(hits_of(shot, pixels, origin), points[seen], origin)) > 5


@pytest.mark.ground
def test_holes_edges_and_ridges(tmp_path):
    import rasterio

    path, shot = write_hills(tmp_path / "a.tif", "EPSG:4326", 100, 200), Shot(0, -120, 100, 0, 40)
    with rasterio.open(path, "r+") as file:
        heights = np.zeros((200, 200), np.float32)
        heights[90:110, 90:110], heights[50:55], heights[150:160] = -9999, 30, -32768
        file.write(heights, 1)
    points = np.array([[0, -30, 0], [0, 0, 0], [0, 20, 0], [0, 70, 0], [0, 150, 0], [0, -55, 0]])
    hits = hits_of(shot, shot.project(points)[0], terrain=Terrain(path))
    assert np.isfinite(hits.lat).tolist() == [True, False, True, True, False, False]
    assert misses_m(hits[[0, 2, 3]], np.array([[0, -30], [0, 20], [0, 45]])).max() < 1


@pytest.mark.ground
@pytest.mark.parametrize(
    ("base_m", "shot", "words"), [(150, Shot(0, 0), "is not above"), (0, Shot(9e3, 0), "has no heights")]
)
def test_a_terrain_that_gives_no_position_says_why(tmp_path, base_m, shot, words):
    terrain = Terrain(write_hills(tmp_path / "a.tif", "EPSG:32632", 300, 100, base_m=base_m))
    assert np.isnan(hits_of(shot, [(512, 288)], terrain=terrain).lat).all()
    assert words in unmet(pose_from_json(shot.pose()), terrain)


def write_srtm(folder, lat, lon, driver):
    """One degree of a slope that rises 1 m with each cell to the east, and 2 m to the north."""
    import rasterio.shutil

    rows, columns = np.mgrid[1200:-1:-1, :1201]
    folder.mkdir(exist_ok=True)
    path = folder / f"N{lat}E{lon:03d}.hgt"
    (columns + 1200 * (lon - 7) + 2 * (rows + 1200 * (lat - 46))).astype(">i2").tofile(path)
    if driver != "SRTMHGT":
        rasterio.shutil.copy(path, path.with_suffix({"DTED": ".dt1", "GTiff": ".tif"}[driver]), driver)
        path.unlink()


@pytest.mark.ground
@pytest.mark.parametrize("drivers", [["SRTMHGT"], ["DTED"], ["SRTMHGT", "DTED", "GTiff", "SRTMHGT"]])
def test_terrain_in_other_forms_and_as_a_folder_of_tiles(tmp_path, drivers):
    for driver, (lat, lon) in zip(drivers, [(47, 8), (46, 8), (47, 7), (46, 7)], strict=False):
        write_srtm(tmp_path, lat, lon, driver)
    (tmp_path / "readme.md").write_text("Downloaded in May.")
    north, east = np.random.default_rng(0).uniform(0.002 if len(drivers) == 1 else -0.01, 0.01, (2, 200))
    lat, lon = 47 + north, 8 + east
    for path in [tmp_path, *(tmp_path.glob("N47E008.???") if len(drivers) == 1 else ())]:
        assert Terrain(path).heights_at(lat, lon) == pytest.approx(
            1200 * (lon - 7) + 2400 * (lat - 46), abs=0.2
        )


@pytest.mark.ground
def test_a_vrt_is_read_unless_it_names_an_address(tmp_path):
    import rasterio.shutil

    rasterio.shutil.copy(write_hills(tmp_path / "a.tif", "EPSG:32632", 300, 100), tmp_path / "a.vrt", "VRT")
    assert Terrain(tmp_path / "a.vrt").height_at(*ORIGIN) == pytest.approx(0, abs=0.1)
    text = (tmp_path / "a.vrt").read_text().replace('"1">a.tif', '"0">/vsicurl/http://127.0.0.1:9/a.tif')
    (tmp_path / "a.vrt").write_text(text)
    with pytest.raises(InputError, match="not a file on this machine"):
        Terrain(tmp_path / "a.vrt")


@pytest.mark.ground
def test_what_is_no_terrain_is_refused(tmp_path):
    import tifffile

    tifffile.imwrite(tmp_path / "plain.tif", np.zeros((8, 8), np.float32))
    tifffile.imwrite(tmp_path / "ortho.tif", np.zeros((8, 8, 3), np.uint8))
    (tmp_path / "other.tif").write_text("<VRTDataset rasterXSize='1' rasterYSize='1'></VRTDataset>")
    for name, words in {
        "plain": "where on Earth",
        "ortho": "a picture",
        "other": "not a raster",
        "gone": "not a file",
    }.items():
        with pytest.raises(InputError, match=words):
            Terrain(tmp_path / f"{name}.tif")
