"""A run's map: the flight, the ground that it covered, and its objects with their crops."""

import json
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from shapely.geometry import shape

from skytile_capture.recording.run_images import logged_source, run_images
from skytile_edge.errors import InputError
from skytile_edge.formats.output import Output
from skytile_edge.formats.runlog import PREDICTIONS, RunLog
from skytile_edge.pose_options import PoseOptions
from skytile_ground.geometry.earth import Plane
from skytile_ground.objects.census import saved_census
from skytile_ground.objects.count import count_objects
from skytile_ground.objects.sightings import Sightings
from skytile_ground.outputs import FOLDER, MAP, crop_name
from skytile_ground.outputs.crops import crops
from skytile_ground.outputs.maps import RADIUS_MEANS, Map, geojson
from skytile_ground.review.reviews import REVIEWS, read_reviews
from skytile_scoring.boxes.predictions import Predictions
from skytile_scoring.phrases import counted
from skytile_study.report import plots
from skytile_study.report.figures import Plot
from skytile_study.report.parts import Chart, Section, embedded

_SHOWN = 200

Features = list[dict[str, Any]]


def map_section(name: str, run: Predictions) -> Section | None:
    """As `objects` last left it, with the options that it was given; or else made now."""
    if run.info.task != "detect":
        return None
    section, saved = Section(f"Map: {name}"), Output(run.folder / FOLDER, "objects")
    if saved.owns(MAP) and (saved.folder / MAP).stat().st_mtime >= (run.folder / PREDICTIONS).stat().st_mtime:
        features = json.loads((saved.folder / MAP).read_bytes())["features"]
        paths = {each["id"]: saved.folder / crop_name(each["id"]) for each in _best(features)}
        jpegs = {number: path.read_bytes() for number, path in paths.items() if path.is_file()}
        section.notes += _notes_on_saved(run.folder, features)
    else:
        features, jpegs = _made_now(run, section.notes)
    if not features:
        return section if section.notes else None
    best, count = _best(features), sum(each["properties"]["kind"] == "object" for each in features)
    plane = Plane(*shape(features[0]["geometry"]).representative_point().coords[0][::-1])
    caption = (
        f"Metres from {plane.lat:.6f}, {plane.lon:.6f}. North is up, and a circle is an object's radius."
    )
    section.figures.append(
        Chart(f"map {name}", _drawing(features, plane, {each["id"] for each in best}), caption)
    )
    if bands := [each["properties"] for each in features if each["properties"]["kind"] == "coverage"]:
        rows = [[f"up to {band['cm_per_px']:g}", f"{band['area_m2'] / 10_000:.2f}"] for band in bands]
        section.tables[f"coverage {name}"] = [["cm a pixel", "hectares covered"], *rows]
    if best:
        header = ["class", "id", "latitude", "longitude", "within m", "score", "sightings"]
        section.tables[f"objects {name}"] = [header, *map(_row, best)]
    section.crops = [
        embedded(jpegs[each["id"]], "jpeg", f"{each['class']} {each['id']}, {each['score']:.2f}")
        for each in best
        if each["id"] in jpegs
    ]
    shown = f"; these are the {_SHOWN} with the best scores" * (count > _SHOWN)
    section.notes.insert(0, f"{counted(count, 'object')}{shown}. {RADIUS_MEANS}")
    return section


def _notes_on_saved(folder: Path, features: Features) -> list[str]:
    if not (census := saved_census(folder)):
        return []
    notes, reviews = list(census.warnings), folder / REVIEWS
    if left := len(census.objects) - sum(each["properties"]["kind"] == "object" for each in features):
        notes.append(
            f"`skytile objects` left {left} more off the map: by a review, --accepted or --min-sightings, or "
            "for lack of a position."
        )
    if reviews.is_file() and reviews.stat().st_mtime > (folder / FOLDER / MAP).stat().st_mtime:
        notes.append(
            "There are newer reviews than this map. Give `skytile objects` again, and then `report`."
        )
    return notes


def _made_now(run: Predictions, notes: list[str]) -> tuple[Features, dict[int, bytes]]:
    source = logged_source(log := RunLog(run.folder))
    images = partial(run_images, run.folder, source)
    if not any((pose := line.pose) and pose.lat is not None for line in log):
        return [], {}
    try:
        count = count_objects(log, PoseOptions(), source, images)
    except InputError as error:
        notes.append(f"There is no map. {error}")
        return [], {}
    reviewed = read_reviews(run.folder, Sightings.of(count.seen))(count.objects)
    placed = [each for each in reviewed if each.lat is not None and each.review != "rejected"]
    features = json.loads(geojson(Map(placed, count.coverage, count.flight)))["features"]
    shown = {each["id"] for each in _best(features)}
    notes += count.warnings
    return features, dict(crops(count.seen, (each for each in placed if each.id in shown), images))


def _best(features: Features) -> list[dict[str, Any]]:
    points = (each for each in features if each["properties"]["kind"] == "object")
    objects = (each["properties"] | {"lon_lat": each["geometry"]["coordinates"]} for each in points)
    return sorted(objects, key=lambda each: -each["score"])[:_SHOWN]


def _row(each: dict[str, Any]) -> list[str]:
    (lon, lat), radius = each["lon_lat"], f"{'moving, ' * each['moving']}{each['radius_m']:.1f}"
    return [
        each["class"],
        str(each["id"]),
        f"{lat:.6f}",
        f"{lon:.6f}",
        radius,
        f"{each['score']:.2f}",
        str(each["sightings"]),
    ]


def _drawing(features: Features, plane: Plane, named: set[int]) -> Plot:
    def xy(points: Any) -> Any:
        lon, lat = np.reshape(points, (-1, 2)).T
        return plane.to_xy(lat, lon)

    layers = plots.MapLayers({}, [], [], {})
    for feature in features:
        facts, points = feature["properties"], feature["geometry"]["coordinates"]
        if facts["kind"] == "coverage":
            layers.areas[f"up to {facts['cm_per_px']:g} cm a pixel"] = [
                xy(ring) for part in points for ring in part
            ]
        elif facts["kind"] == "object":
            label = str(facts["id"]) if facts["id"] in named else ""
            east, north = xy(points)[0]
            layers.objects.setdefault(facts["class"], []).append((east, north, facts["radius_m"], label))
        else:
            (layers.flight if facts["kind"] == "flight" else layers.paths).extend(map(xy, points))
    return plots.ground_map(layers)
