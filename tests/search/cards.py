"""Small cards, and what a search made of them."""

import csv
from datetime import datetime
from xml.etree import ElementTree

import numpy as np

from benchmarks.cards import Sortie, in_lanes, meadow
from benchmarks.surveys import ORIGIN
from skytile_ground.geometry.earth import Plane
from skytile_ground.review.reviews import Change
from skytile_ground.search.folder import SearchFolder

PLANE, GROUND = Plane(*ORIGIN), meadow()
PEOPLE = np.array([(-8, 5), (6, 14), (9, 17), (-3, 31), (12, 40), (45, 10), (52, 33)], float)


def sortie(easts=(0,), day=1, people=PEOPLE, length_m=45, **more):
    return Sortie(GROUND, in_lanes(easts, length_m, 15), people, datetime(2026, 5, day, 10), seed=day, **more)


def near(found, place, within_m):
    return [
        each for each in found if each.lat and np.hypot(*(PLANE.to_xy(each.lat, each.lon) - place)) < within_m
    ]


def in_colour(found):
    return [each for each in found if any("colour" in text for text in each.found_by)]


def listing(search, number=1):
    with (search / "cards" / f"{number}.csv").open() as file:
        return {row["file"]: row for row in csv.DictReader(file)}


def waypoints(path):
    points = ElementTree.parse(path).findall("{*}wpt")
    return {each.findtext("{*}name"): each for each in points}


def review(search, number, **said):
    for part, _, view in SearchFolder(search).saved().members[number]:
        part.reviewer.change([view], Change(**said))


def contents(folder, pattern="*"):
    return {
        str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob(pattern) if path.is_file()
    }
