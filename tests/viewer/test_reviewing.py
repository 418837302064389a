"""The page of a run log does what the crew meant, and shows what is true."""

import json
import re
import socket
from contextlib import contextmanager

import cv2
import numpy as np
import pytest

import skytile
from benchmarks.rig import free_port
from tests.flights import wait_until
from tests.viewer.runs import FRAMES, SCRIPT, Client, judge, line_of, write_labels, write_run
from tests.viewer.screens import DESKTOP, PHONE, both_widths, drawn, says

pytestmark = [pytest.mark.slow, pytest.mark.browser]
AMBER, PERSON_GREEN = (0, 179, 255), (64, 255, 102)
ENDING = "The card was taken out while its photos were being read, so the rest of it was not searched."


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """One server. Frame 8 has a miss in each lower corner, and the person's best view is not its surest."""
    folder, lines = tmp_path_factory.mktemp("shared"), list(map(line_of, range(FRAMES)))
    lines[0]["boxes"][0] = [0, 40, 72, 50, 0.99, 0]
    run, labels = write_run(folder, lines, ended=ENDING), write_labels(folder)
    content = json.loads(labels.read_text())
    content["annotations"].append({"id": 99, "image_id": 8, "category_id": 0, "bbox": [290, 215, 12, 10]})
    labels.write_text(json.dumps(content))
    skytile.objects(run)
    with skytile.view(run, serve=0, labels=labels) as viewer:
        wait_until(lambda: not Client(viewer.url).get("state")["is_reading"])
        yield run, viewer.url


@pytest.fixture
def opened(shared, tab):
    @contextmanager
    def page_of(screen=DESKTOP, **options):
        with tab(shared[1], screen, **options) as page:
            says(page, "#gallery-title", "3 objects")
            says(page, "#caption", "clip_f")
            yield page

    (shared[0] / "reviews.jsonl").unlink(missing_ok=True)
    Client(shared[1]).get("reviews")
    return page_of


def reviews_of(url):
    return Client(url).get("reviews")


def has_colour(page, selector, bgr):
    return bool((np.abs(drawn(page, selector).astype(int) - bgr) < 24).all(axis=2).any())


def double_tap(page, locator, screen):
    box = locator.bounding_box()
    for _ in range(2):
        tap = page.touchscreen.tap if screen is PHONE else page.mouse.click
        tap(box["x"] + box["width"] / 2, box["y"] + 12)
        page.wait_for_timeout(120)
    page.wait_for_timeout(500)


def test_undo_takes_back_your_own_last_action_to_what_was_there_before(opened, shared):
    client = Client(shared[1])
    for object_id, name in ((1, "hiker"), (2, "van")):
        client.judge(client.objects()[object_id]["view"], "accepted", name)
    before = reviews_of(shared[1])
    with opened() as page:
        for key in "jur":
            page.keyboard.press(key)
        says(page, "#gallery .rejected", "hiker")
        says(page, "#facts", "van 2")
        page.reload()
        says(page, "#facts", "van 2")
        page.keyboard.press("u")
        says(page, "#facts", "hiker 1 · accepted")
        assert (reviews_of(shared[1]), page.is_disabled("#undo")) == (before, True)
        page.keyboard.press("x")
        says(page, "#facts", "person 1 · not reviewed")


@both_widths
def test_a_double_tap_is_one_choice_or_one_verdict(opened, shared, screen):
    with opened(screen) as page:
        double_tap(page, page.locator("#gallery button").first, screen)
        says(page, "#facts", "person 1 · not reviewed")
        assert reviews_of(shared[1]) == {}
        double_tap(page, page.locator("#reject"), screen)
        says(page, "#gallery .rejected", "person")
        assert reviews_of(shared[1]) == {"1": ["rejected", "person"]}


def test_a_verdicts_buttons_wait_for_the_objects_picture(opened):
    with opened(PHONE) as page:
        held = []
        page.route("**/api/frame*", lambda route: held.append(route))
        page.locator("#gallery button").first.tap()
        says(page, "#facts", "person 1")
        assert page.is_disabled("#reject")
        wait_until(lambda: page.wait_for_timeout(10) or held)
        held[0].continue_()
        says(page, "#caption", "f000005")
        wait_until(lambda: page.is_enabled("#reject"))


def test_a_typed_name_goes_with_accept_and_to_no_other_object(opened, shared):
    with opened(PHONE) as page:
        page.locator("#gallery button").first.tap()
        page.fill("#rename", " Käfer ")
        page.tap("#accept")
        says(page, "#gallery .accepted", "Käfer")
        page.fill("#rename", "van")
        page.locator("#gallery button").nth(2).tap()
        assert page.input_value("#rename") == ""
        assert reviews_of(shared[1]) == {"1": ["accepted", "Käfer"]}


def test_zoomed_in_the_view_goes_to_each_miss(opened):
    with opened() as page:
        page.get_by_label(SCRIPT, exact=True).uncheck()
        for key in "+++e":
            page.keyboard.press(key)
        says(page, "#caption", "f000008")
        wait_until(lambda: has_colour(page, "#picture", AMBER))
        first = drawn(page, "#picture")
        page.keyboard.press("e")
        assert has_colour(page, "#picture", AMBER)
        assert (drawn(page, "#picture") != first).any()
        page.keyboard.press("e")
        says(page, "#picture-note", "No later frame")


def test_the_chosen_object_has_its_box_whatever_the_confidence(opened):
    with opened() as page:
        page.fill("#conf", "0.95")
        says(page, "#gallery-title", "1 of 3")
        page.locator("#gallery button").first.click()
        says(page, "#caption", "f000005")
        assert has_colour(page, "#picture", PERSON_GREEN)


@pytest.mark.parametrize("size", [(375, 740), (360, 600), (740, 360)], ids=str)
def test_a_phone_shows_the_picture_the_coordinates_and_accept_under_every_banner(opened, size):
    screen = PHONE | {"viewport": dict(zip(("width", "height"), size, strict=True))}
    with opened(screen, is_cut_off=True) as page:
        page.locator("#gallery button").first.tap()
        page.route("**/api/reviews*", lambda route: route.abort())
        page.tap("#accept")
        says(page, "#alert", "Not saved")
        says(page, "#status", f"the run ended early: {ENDING}")
        says(page, "#facts", "47.0")
        assert ENDING in page.inner_text("#warnings")
        for selector in ("#picture", "#facts", "#accept", "#warnings ul"):
            assert page.evaluate(IS_ALL_IN_VIEW, selector), selector
        assert page.locator("#picture").bounding_box()["height"] >= 120


IS_ALL_IN_VIEW = """(selector) => {
  const target = document.querySelector(selector);
  const { left, top, width, height } = target.getBoundingClientRect();
  const steps = Array.from({ length: 19 }, (_, at) => (at + 1) / 20);
  const at = (x, y) => document.elementFromPoint(left + x * width, top + y * height);
  return steps.every((x) => steps.every((y) => target.contains(at(x, y))));
}"""


def test_a_reload_keeps_the_frame_the_object_and_the_filters(opened):
    with opened() as page:
        page.locator("#gallery button").nth(1).click()
        says(page, "#caption", "f000006")
        page.keyboard.press("ArrowRight")
        page.fill("#conf", "0.6")
        page.get_by_label("person", exact=True).uncheck()
        page.select_option("#which", "none")
        says(page, "#caption", "f000007")
        page.reload()
        says(page, "#caption", "f000007")
        says(page, "#facts", "car 2")
        says(page, "#gallery-title", "1 of 3")
        assert [page.input_value(each) for each in ("#conf", "#which")] == ["0.6", "none"]


@both_widths
def test_a_bar_of_the_timeline_opens_its_own_frame_from_edge_to_edge(opened, screen):
    with opened(screen) as page:
        page.locator("#timeline").scroll_into_view_if_needed()
        box = page.locator("#timeline").bounding_box()
        for line, share in ((1, 0.95), (10, 0.05), (2, 0.05), (9, 0.95)):
            tap = page.touchscreen.tap if screen is PHONE else page.mouse.click
            tap(box["x"] + box["width"] * (line + share) / FRAMES, box["y"] + 20)
            says(page, "#caption", f"f{line:06d}")


def test_a_bar_of_many_frames_opens_the_one_with_the_box(tab, tmp_path):
    empty = {"boxes": [], "track_id": []}
    lines = [line_of(0, False) | {"index": at, "frame": f"clip_f{at:06d}.jpg"} for at in range(3000)]
    run = write_run(tmp_path, [each if each["index"] == 1507 else each | empty for each in lines], ended=None)
    with skytile.view(run, serve=0) as viewer, tab(viewer.url) as page:
        says(page, "#warnings", "did not end")
        says(page, "#status", "the run has no ending")
        wait_until(lambda: has_colour(page, "#timeline", (159, 149, 140)))
        box = page.locator("#timeline").bounding_box()
        page.mouse.click(box["x"] + box["width"] * 1505 / 3000, box["y"] + 20)
        says(page, "#caption", "f001507")


def test_unsaved_reviews_outlast_a_reload_and_never_go_to_another_run(tab, tmp_path):
    (tmp_path / "other").mkdir()
    lines = [line_of(at) | {"ms": {}} for at in range(FRAMES)]
    run, other, port = (
        write_run(tmp_path),
        write_run(tmp_path / "other", lines),
        free_port(socket.SOCK_STREAM),
    )
    for each in (run, other):
        skytile.objects(each)
    with skytile.view(run, serve=port) as viewer, tab(viewer.url, is_cut_off=True) as page:
        says(page, "#gallery-title", "3 objects")
        viewer.close()
        for key in "jraur":
            page.keyboard.press(key)
        says(page, "#alert", "Not saved: the review of person 1, car 2")
        with skytile.view(other, serve=port):
            says(page, "#alert", "It is of another run")
        with skytile.view(run, serve=port):
            says(page, "#gallery .rejected >> nth=1", "car")
            assert not page.is_visible("#alert")
    assert (skytile.objects(run).rejected, (other / "reviews.jsonl").exists()) == (2, False)


def waypoints(url):
    return re.findall(r'lat="(.*?)".*?<name>(.*?)</name>', Client(url).ask("/objects.gpx")[1].decode(), re.S)


def test_the_page_follows_a_new_count(tab, tmp_path):
    lines = [line_of(at) for at in range(0, FRAMES, 5)]
    for line in lines:
        del line["track_id"]
        line["boxes"].reverse()
    run = write_run(tmp_path, lines, settings={})
    for line in lines:
        image = np.zeros((240, 320, 3), np.uint8)
        for x1, y1, x2, y2, _, class_id in line["boxes"]:
            image[y1 - 20 : y2 + 20, x1 - 20 : x2 + 20, class_id] = 255
        cv2.imwrite(str(tmp_path / "images" / line["frame"]), image)
    before = {each.class_name: each.id for each in skytile.objects(run, pose="none")}
    with skytile.view(run, serve=0) as viewer, tab(viewer.url) as page:
        page.click(f"#gallery button[title^='car {before['car']} ']")
        says(page, "#facts", "no position")
        assert waypoints(viewer.url) == []

        found = skytile.objects(run, reset=True)
        (car,) = (each for each in found if each.class_name == "car")
        assert car.id != before["car"]
        assert (f"{car.lat:.8f}", f"car {car.id}") in waypoints(viewer.url)
        says(page, "#facts", f"car {car.id} ·")
        says(page, "#facts", f"{car.lat:.6f}")
        assert has_colour(page, "#map", PERSON_GREEN)
        page.wait_for_function("() => [...document.images].every((image) => image.complete)")
        colours = [drawn(page, f"#gallery img >> nth={at}").mean(axis=(0, 1)).argmax() for at in range(3)]
        assert colours == [0, 1, 2]


def test_a_brief_find_is_kept_in_the_gallery_and_counts_once_it_is_accepted(tab, tmp_path):
    lines = list(map(line_of, range(FRAMES)))
    for line in lines[1:]:  # the person is in the first frame only
        del line["boxes"][0], line["track_id"][0]
    judge(run := write_run(tmp_path, lines))
    with skytile.view(run, serve=0) as viewer, tab(viewer.url) as page:
        says(page, "#gallery-title", "2 objects, and 1 seen briefly")
        says(page, "#gallery button >> nth=2", "brief: person")
        assert (len(waypoints(viewer.url)), has_colour(page, "#map", PERSON_GREEN)) == (2, False)
        page.click("#gallery .brief")
        page.click("#accept")
        says(page, "#gallery-title", "3 objects")
        page.locator("#gallery button").first.click()
        assert (len(waypoints(viewer.url)), has_colour(page, "#map", PERSON_GREEN)) == (3, True)
