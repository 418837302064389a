"""A run with positions, its count and its reviews, as a release left them. The card is out.

It was counted with `--gps-error-m 4`. One object was rejected, and one accepted under a new name.
"""

import csv
import shutil

import pytest

import skytile
from tests.releases.stored import assert_log_opens_whole, pinned
from tests.viewer.runs import Client

MEASURED = {"lat", "lon", "radius_m"}
"""The columns that a later release may work out better."""


@pytest.fixture(params=pinned("located"))
def run(request, tmp_path):
    return shutil.copytree(request.param / "located", tmp_path / "run")


def crops(run):
    return {path.read_bytes() for path in (run / "objects").rglob("*.jpg")}


def table(run):
    return list(csv.DictReader((run / "objects/objects.csv").read_text().splitlines()))


def test_its_log_opens_whole(run):
    assert_log_opens_whole(run)


def test_it_keeps_its_objects_options_crops_and_reviews(run):
    rows_then, crops_then, reviews_then = table(run), crops(run), (run / "reviews.jsonl").read_bytes()
    found = skytile.objects(run)
    for each, row, then in zip(found, table(run), rows_then, strict=True):
        assert {name: row[name] for name in then.keys() - MEASURED} == {
            name: then[name] for name in then.keys() - MEASURED
        }
        assert (str(each.id), each.class_name, each.review or "") == (
            then["id"],
            then["class"],
            then["review"],
        )
        assert (each.lat, each.lon) == pytest.approx((float(then["lat"]), float(then["lon"])), abs=5e-6)
        assert each.radius_m >= 0.95 * float(then["radius_m"]) and each.crop.is_file()
    assert (found.rejected, crops(run)) == (1, crops_then)
    assert (run / "reviews.jsonl").read_bytes().startswith(reviews_then)


def test_the_page_shows_it_with_its_crops_and_reviews(run):
    with skytile.view(run, serve=0) as viewer:
        client = Client(viewer.url)
        objects = client.objects().values()
        assert {client.get("crop", view=each["view"]) for each in objects} == crops(run)
        assert client.get("reviews") == {"1": ["rejected", "rc_car"], "2": ["accepted", "tent"]}
