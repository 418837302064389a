"""A run's map: the flight, the ground that it covered, and its objects with their crops."""

import json
from functools import partial
from typing import Any

import numpy as np
from shapely.geometry import MultiLineString, shape

from skytile_capture.recording.run_images import logged_source, run_images
from skytile_edge.errors import InputError
from skytile_edge.formats.predictions import Predictions
from skytile_edge.formats.runlog import RunLog
from skytile_edge.phrases import counted
from skytile_ground.geometry.earth import Plane
from skytile_ground.objects.census import Census, saved_census
from skytile_ground.objects.kept_crops import KeptCrops
from skytile_ground.objects.options import CountOptions
from skytile_ground.objects.saved import count_as_kept
from skytile_ground.outputs.crops import crops
from skytile_ground.outputs.maps import RADIUS_MEANS, Map, geojson
from skytile_ground.pose.advice import NO_POSE
from skytile_ground.review.reviews import read_reviews
from skytile_study.report import plots
from skytile_study.report.figures import Plot
from skytile_study.report.parts import Chart, Section, embedded

_SHOWN = 200

Features = list[dict[str, Any]]


def map_section(name: str, run: Predictions) -> Section | None:
    """Of the saved count, or else of one made now; with the reviews as they are now."""
    if run.info.task != "detect":
        return None
    section = Section(f"Map: {name}")
    features, jpegs = _mapped(RunLog(run.folder), section.notes)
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


def _mapped(log: RunLog, notes: list[str]) -> tuple[Features, dict[int, bytes]]:
    census, count, options = saved_census(log.folder), None, CountOptions.kept(log)
    source = options.source_of(log) or logged_source(log)
    images = partial(run_images, log.folder, source)
    if not census:
        if not options.pose and not any((pose := line.pose) and pose.lat is not None for line in log):
            return [], {}
        try:
            census = Census.of(count := count_as_kept(log, source, images))
        except InputError as error:
            notes.append(f"There is no map. {error}")
            return [], {}
    if census.unmapped:
        if census.unmapped != NO_POSE:
            notes.append(f"There is no map. {census.unmapped}")
        return [], {}
    reviewed = read_reviews(log.folder, census.sightings)
    judged = list(reviewed(census.objects))
    kept = [each for each in judged if each.review != "rejected"]
    placed = [each for each in kept if each.confirmed and each.lat is not None]
    left_out = {
        "that a review rejected": len(judged) - len(kept),
        "seen too briefly to be confirmed": sum(not each.confirmed for each in kept),
        "with no position": sum(each.confirmed and each.lat is None for each in kept),
    }
    notes += [*census.warnings, *reviewed.warnings]
    notes += [f"The map leaves out {number} {why}." for why, number in left_out.items() if number]
    features = json.loads(geojson(Map(placed, (), MultiLineString())))["features"] + census.ground["features"]
    shown, paths = {each["id"] for each in _best(features)}, KeptCrops(log.folder).best_paths(census)
    jpegs = {each: paths[each].read_bytes() for each in shown & paths.keys()}
    if count:
        uncut = [each for each in placed if each.id in shown and each.id not in jpegs]
        jpegs |= crops(count.seen, uncut, images)
    return features, jpegs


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
