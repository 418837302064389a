"""A count and its reviews as release 1c8f311 left them, with `--gps-error-m 4`. The card is out."""

import csv
import shutil
from pathlib import Path

import pytest

import skytile
from tests.viewer.runs import Client


@pytest.fixture
def run(tmp_path):
    return shutil.copytree(Path(__file__).parent / "1c8f311" / "located", tmp_path / "run")


def crops(run):
    return {path.read_bytes() for path in (run / "objects").rglob("*.jpg")}


def test_it_keeps_its_objects_options_crops_and_reviews(run):
    then, crops_then = (
        list(csv.DictReader((run / "objects/objects.csv").read_text().splitlines())),
        crops(run),
    )
    found = skytile.objects(run)
    assert [(str(each.id), each.class_name, each.review or "") for each in found] == [
        (row["id"], row["class"], row["review"]) for row in then
    ]
    for each, row in zip(found, then, strict=True):
        assert (each.lat, each.lon) == pytest.approx((float(row["lat"]), float(row["lon"])), abs=5e-6)
        assert each.radius_m >= 0.95 * float(row["radius_m"]) and each.crop.is_file()
    assert (found.rejected, crops(run)) == (1, crops_then)


@pytest.mark.view
def test_the_page_shows_it_with_its_crops(run):
    with skytile.view(run, serve=0) as viewer:
        client = Client(viewer.url)
        objects = client.objects().values()
        assert {client.get("crop", view=each["view"]) for each in objects} == crops(run)
