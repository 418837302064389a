"""A search in the browser: marks, pins, notes and the grid, with the card out or the search still going."""

import csv
import json
import shutil
import zipfile
from functools import partial

import numpy as np
import pytest

import skytile
from skytile.searching import runs
from skytile.searching.search import Search
from skytile_ground.options import SearchOptions
from tests.flights import wait_until
from tests.search.cards import PLANE, sortie, waypoints
from tests.viewer.runs import SCRIPT, Client, served
from tests.viewer.screens import both_widths, drawn, says

pytestmark = pytest.mark.slow

CROWD = np.array([(x, y) for x in range(-18, 19, 6) for y in range(-6, 43, 12)], float)


@pytest.fixture(scope="module")
def searched(tmp_path_factory):
    folder = tmp_path_factory.mktemp("searched")
    sortie(people=CROWD, error=0).write(folder / "card")
    skytile.search(folder / "card", folder / "search")
    shutil.rmtree(folder / "card")
    return folder / "search"


@pytest.fixture
def search(searched, tmp_path):
    return shutil.copytree(searched, tmp_path / "search")


def drag(page, selector, start, end):
    """From and to these shares of its width and height."""
    page.locator(selector).scroll_into_view_if_needed()
    box = page.locator(selector).bounding_box()
    start, end = (
        np.multiply(at, (box["width"], box["height"])) + np.array([box["x"], box["y"]]) for at in (start, end)
    )
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=4)
    page.mouse.up()


def choose(page, at):
    page.locator("#gallery button").nth(at).click(delay=550)  # a quicker one would be half of a double tap
    page.wait_for_selector("#accept:enabled")


def saved(page):
    page.wait_for_function("() => !Object.keys(localStorage).length")


@pytest.mark.browser
@both_widths
def test_every_kind_of_review_is_in_the_gpx_after_a_kill(tab, search, screen):
    before = skytile.objects(search).objects
    with served("view", search, "--serve", 0) as (process, url), tab(url, screen, is_cut_off=True) as page:
        for at, note in enumerate((SCRIPT, "=1+1")):
            choose(page, at)
            page.fill("#note", note)
            page.press("#note", "Enter")
        page.click("#move-pin")
        drag(page, "#map", (0.5, 0.5), (0.9, 0.1))
        says(page, "#facts", "pin moved")
        page.click("#mark")
        page.click("#picture")
        says(page, "#facts", "marked")
        middle = next(
            line.pose
            for line in skytile.RunLog(search / "runs/001-wide-photos-colour")
            if line.frame == before[1].frame
        )

        page.click("#open-grid")
        for at in range(2, 22):
            page.locator("#grid-cards button").nth(at).click()
        page.click("#grid-reject")
        says(page, "#grid-title", f"{len(before) - 20} finds")
        saved(page)
        process.kill()
    points = waypoints(search / "finds.gpx")
    mark = f"person {max(each.id for each in before) + 1}"
    assert points.keys() == {each.name for each in (*before[:2], *before[22:])} | {mark}
    places = {
        name: PLANE.to_xy(float(each.get("lat")), float(each.get("lon"))) for name, each in points.items()
    }
    assert places[mark] == pytest.approx(PLANE.to_xy(middle.lat, middle.lon), abs=0.5)
    assert (places[before[1].name] > (25, 35)).all()
    assert [points[each.name].findtext("{*}cmt") for each in before[:2]] == [SCRIPT, "=1+1"]
    assert "<script>" not in points[before[0].name].findtext("{*}desc")

    skytile.objects(search)
    with (search / "finds.csv").open() as file:
        assert {row["note"] for row in csv.DictReader(file)} == {SCRIPT, "'=1+1", ""}
    kml = zipfile.ZipFile(search / "finds.kmz").read("doc.kml").decode()
    assert "&amp;lt;script" in kml and "&lt;script" not in kml.replace("&amp;lt;", "")
    assert "&lt;script&gt;" in (report := (search / "report.html").read_text()) and "<script" not in report
    features = json.loads((search / "finds.geojson").read_text())["features"]
    assert not any("<" in each["properties"].get("description", "") for each in features)


@pytest.mark.browser
@both_widths
def test_views_coordinates_boxes_orders_hidden_areas_and_undo(tab, search, screen):
    count = len(skytile.objects(search))
    with skytile.view(search, serve=0) as viewer, tab(viewer.url, screen) as page:
        choose(page, 0)
        says(page, "#picture-note", "The card is not here")
        says(page, "#views", "widethermal")
        page.select_option("#form", "MGRS")
        page.wait_for_function("() => document.getElementById('coordinates').value.startsWith('32T MT')")
        page.click("#copy")
        says(page, "#copy", "Copied")
        assert page.get_attribute("#own-map", "href").startswith("geo:4")
        page.locator("#views button").nth(1).click()
        says(page, "#caption", "_T.JPG")

        page.click("#redraw")
        drag(page, "#picture", (0.45, 0.45), (0.55, 0.55))
        wait_until(lambda: any("drawn" in each[-1] for each in Client(viewer.url).get("reviews").values()))
        page.click("#undo")
        wait_until(lambda: not Client(viewer.url).get("reviews"))

        page.locator("#map").scroll_into_view_if_needed()
        wait_until(lambda: (drawn(page, "#map").max(axis=2) < 150).mean() > 0.15)  # the meadow is darker
        page.click("#hide")
        drag(page, "#map", (0.02, 0.02), (0.98, 0.5))
        says(page, "#gallery-title", f"of {count} objects")
        page.click("#unhide")

        def firsts():
            return [
                int(text.split()[0][1:])
                for text in page.locator("#gallery span:last-child").all_inner_texts()[:8]
            ]

        page.select_option("#order", "place")
        found = {each.id: each for each in skytile.objects(search)}
        assert (
            max(found[each].lat for each in firsts())
            < np.median([each.lat for each in found.values()]) + 2e-5
        )
        colours = Client(viewer.url).get("colours")
        page.select_option("#order", "colour")
        wait_until(lambda: np.ptp([colours[str(each)][1:] for each in firsts()], axis=0).max() < 15)

        page.click("#open-grid")
        page.wait_for_function(
            "() => [...document.querySelectorAll('#grid img')].slice(0, 9).every((each) => each.naturalWidth)"
        )
        page.click("#grid-all")
        picked = page.locator("#grid-cards [aria-pressed=true]").count()
        page.click("#grid-reject")
        says(page, "#grid-title", f"{count - picked} find")
        page.click("#grid-undo")
        says(page, "#grid-title", f"{count} finds")
        assert picked > 3


def test_the_first_finds_are_reviewed_while_their_run_is_still_going(tmp_path):
    sortie(length_m=150).write(tmp_path / "card", "W")
    seen = []

    def pause(frame, found):
        """It holds the run until one of their finds has been accepted."""
        if frame.index == 6:
            client = Client(urls[0])
            wait_until(lambda: client.get("state").get("counts") and client.get("objects")["objects"])
            seen.append(first := client.get("objects")["objects"][0])
            assert client.judge(first["view"], "accepted", "hiker")[0] == 200
            seen.append(client.ask("/objects.gpx")[1].decode())
        return found

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(runs, "RunOptions", partial(runs.RunOptions, stages=[pause]))
        with Search(tmp_path / "search", [tmp_path / "card"], SearchOptions(serve=0)) as search:
            search.plan()
            with search.served() as urls:
                found = search.run()
                wait_until(lambda: min(Client(urls[0]).objects()) == 1)
    assert seen[0]["id"] < 0 and "hiker (new)" in seen[1] and "Not yet searched" in seen[1]
    assert found.objects[0].class_name == "hiker"
    assert sorted(each.id for each in found) == [*range(1, len(found) + 1)]
