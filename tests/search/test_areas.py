"""The assigned area: its files, the share that was searched, and the gaps."""

import json
import zipfile

import numpy as np
import pytest
import shapely

import skytile
from benchmarks.cards import shot_of
from benchmarks.surveys import ORIGIN, Shot, degrees, write_run
from skytile_edge.libraries import library
from skytile_ground.objects.area_files import read_area
from skytile_ground.objects.coverage import on_plane
from skytile_ground.outputs.coordinates import coordinates
from tests.search.cards import PLANE, sortie

SQUARE = [[8, 47], [8.001, 47], [8.001, 47.001], [8, 47.001], [8, 47]]
SQUARE_M2 = 76.05 * 111.17
POINTS = " ".join(f"{lon},{lat},0" for lon, lat in SQUARE)
KML = f"""<?xml version="1.0" encoding="UTF-8"?><kml xmlns="http://www.opengis.net/kml/2.2"><Document><Folder>
<Placemark><name>Base</name><Point><coordinates>9,48,0</coordinates></Point></Placemark>
<Placemark><LineString><coordinates>9,48 9,49 10,49</coordinates></LineString></Placemark>
<Placemark><name>Süd</name><Polygon><outerBoundaryIs><LinearRing><coordinates>
  {POINTS}
</coordinates></LinearRing></outerBoundaryIs></Polygon></Placemark></Folder></Document></kml>"""


def gpx(points, tag="trkseg"):
    inner = "".join(f'<{tag[:3]}pt lat="{lat}" lon="{lon}"/>' for lon, lat in points)
    return f'<gpx xmlns="http://www.topografix.com/GPX/1/1"><trk><{tag}>{inner}</{tag}></trk></gpx>'


def caltopo(*geometries):
    features = [
        {"type": "Feature", "geometry": each, "properties": {"class": "Shape"}} for each in geometries
    ]
    return json.dumps({"type": "FeatureCollection", "features": features})


def write_area(path, shape):
    """From metres east and north."""
    path.write_text(
        json.dumps(shapely.geometry.mapping(shapely.transform(shape, lambda xy: degrees(xy)[:, ::-1])))
    )
    return path


@pytest.mark.parametrize(
    "content",
    [
        caltopo(
            None,
            {"type": "Point", "coordinates": [9, 48]},
            {"type": "Polygon", "coordinates": [[[*each, 0, 0] for each in SQUARE]]},
        ),
        caltopo({"type": "LineString", "coordinates": SQUARE}),
        caltopo(*[{"type": "MultiPolygon", "coordinates": [[SQUARE[::-1]]]}] * 2),
        KML,
        KML.encode("utf-16"),
        "\ufeff\n" + KML.replace(",", ", "),
        gpx(SQUARE),
        gpx(SQUARE[:-1], "rte"),
    ],
    ids=["CalTopo", "line", "twice", "KML", "UTF-16", "spaces", "GPX", "open route"],
)
def test_an_area_as_people_export_it(tmp_path, content):
    (tmp_path / "area").write_bytes(content if isinstance(content, bytes) else content.encode())
    assert on_plane(read_area(tmp_path / "area"), PLANE).area == pytest.approx(SQUARE_M2, rel=1e-3)


def test_google_earths_kmz_and_a_hole(tmp_path):
    hole = "8.0002,47.0002 8.0007,47.0002 8.0007,47.0007 8.0002,47.0007"
    inner = f"<innerBoundaryIs><LinearRing><coordinates>{hole}</coordinates></LinearRing></innerBoundaryIs>"
    with zipfile.ZipFile(tmp_path / "a.kmz", "w") as file:
        file.writestr("doc.kml", KML.replace("</Polygon>", f"{inner}</Polygon>"))
    assert on_plane(read_area(tmp_path / "a.kmz"), PLANE).area == pytest.approx(0.75 * SQUARE_M2, rel=1e-3)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "not whole"),
        (KML[:-20], "not whole"),
        (KML.replace(".", ","), "not whole"),
        (caltopo({"type": "Point", "coordinates": [9, 48]}), "no polygon"),
        (caltopo(*[{"type": "LineString", "coordinates": SQUARE[:3]}] * 2), "do not close"),
        (caltopo({"type": "Polygon", "coordinates": [[[4e5, 5e6]] * 4]}), "in degrees"),
        (caltopo({"type": "Polygon", "coordinates": [[[8, 47]] * 4]}), "no ground"),
        (caltopo({"type": "Polygon", "coordinates": [[[0, 0], [9, 0], [9, 9]]]}), "500 km"),
    ],
)
def test_a_file_that_gives_no_area_says_why(tmp_path, content, message):
    (tmp_path / "area").write_text(content)
    with pytest.raises(skytile.InputError, match=message):
        read_area(tmp_path / "area")


def footprints(places, size=(1000, 750)):
    half = np.divide(size, 2) * 40 / shot_of(0, 0, 0, size).lens[0]
    return shapely.union_all(
        [shapely.box(*(place[:2] - half), *(place[:2] + half)) for place in map(np.array, places)]
    )


@pytest.mark.parametrize(
    ("easts", "outline"),
    [
        ((0, 45, 135), shapely.box(-20, -10, 150, 70)),
        pytest.param(
            (0, 45, 90, 180, 225),
            shapely.Polygon([(-60, -40), (260, 0), (230, 100), (0, 70)]),
            marks=pytest.mark.slow,
        ),
    ],
)
def test_a_lane_that_was_left_out_is_the_gap(cli, tmp_path, easts, outline):
    flown = sortie(easts, length_m=60, error=0)
    flown.write(tmp_path / "card", "W")
    area = write_area(tmp_path / "area.json", outline)
    result = cli("search", tmp_path / "card", "--out", tmp_path / "search", "--area", area, "--json").json
    true = shapely.difference(outline, footprints(flown.places))
    gaps = shapely.union_all(
        [on_plane(shapely.geometry.shape(each["geometry"]), PLANE) for each in result["gaps"]]
    )
    assert 0 <= 1 - true.area / outline.area - result["searched_share"] < 0.02
    assert shapely.difference(true, gaps).area < 0.002 * true.area
    assert shapely.symmetric_difference(true, gaps).area < 0.02 * outline.area
    area.unlink()
    assert skytile.objects(tmp_path / "search").searched_share == result["searched_share"]
    for name in ("finds.gpx", "finds.kml", "finds.geojson", "report.html"):
        text = (tmp_path / "search" / name).read_text()
        assert "Not searched 1" in text and "pixels" in text and "probability" not in text


@pytest.mark.parametrize(("up", "share"), [(40, 1), (100, 0)])
def test_ground_that_was_seen_too_coarsely_for_a_person_is_a_gap(tmp_path, up, share):
    write_run(
        tmp_path / "run", [Shot(0, 0, up)], np.zeros((1, 6)), np.zeros((1, 3)), np.random.default_rng(0)
    )
    area = write_area(tmp_path / "area.json", shapely.box(-10, -10, 10, 10))
    assert skytile.objects(tmp_path / "run", area=area).searched_share == share
    assert skytile.objects(tmp_path / "run").searched_share == share
    assert skytile.objects(tmp_path / "run", area="none").searched_share is None


@pytest.mark.ground
def test_the_ground_behind_a_wall_is_a_gap(tmp_path):
    """It is 10 m high, from 30 to 34 m north. From 40 m up, it hides the ground up to 45 m."""
    rasterio, north = library("rasterio"), np.arange(199.5, -200, -1)
    heights = np.tile(np.where((north > 30) & (north < 34), 10, 0)[:, None], (1, 400)).astype(np.float32)
    crs = f"+proj=aeqd +lat_0={ORIGIN[0]} +lon_0={ORIGIN[1]} +datum=WGS84"
    place = rasterio.Affine(1, 0, -200, 0, -1, 200)
    with rasterio.open(tmp_path / "dem.tif", "w", "GTiff", 400, 400, 1, crs, place, "float32") as file:
        file.write(heights, 1)
    shot = Shot(0, 0, down=50, lens=(900, 900, 512, 288, 0, 0, 0, 0, 0))
    write_run(tmp_path / "run", [shot], np.zeros((1, 6)), np.zeros((1, 3)), np.random.default_rng(0))
    area = write_area(tmp_path / "area.json", shapely.box(-10, 20, 10, 55))
    assert skytile.objects(tmp_path / "run", area=area).searched_share == 1
    found = skytile.objects(tmp_path / "run", terrain=tmp_path / "dem.tif", takeoff_altitude_m=0)
    (gap,) = found.area.gaps
    assert on_plane(gap.outline, PLANE).bounds[1::2] == pytest.approx((34, 45), abs=1.5)


def test_coordinates_in_each_form():
    """The MGRS reference is also that of NGA's GeoTrans."""
    assert coordinates(46.8425, -91.9939) == {
        "Degrees": "46.842500, -91.993900",
        "Degrees and minutes": "46°50.550'N 091°59.634'W",
        "UTM": "15T 576714E 5188153N",
        "MGRS": "15T WM 76713 88153",
    }
    assert "UTM" not in coordinates(85, 10)
