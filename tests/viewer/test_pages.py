"""Both pages in Chromium, at a desktop's width and a phone's.

To see them, set SKYTILE_SCREENSHOTS to a folder.
"""

import os
import re
import shutil
import socket
from contextlib import contextmanager
from urllib.parse import urlsplit

import cv2
import numpy as np
import pytest

import skytile
from tests.autopilots import free_port
from tests.flights import wait_until
from tests.toys import toy_segmenter
from tests.videos import write_video
from tests.viewer.cameras import camera
from tests.viewer.runs import SCRIPT, SIZE, line_of, served, write_labels, write_run

pytestmark = [pytest.mark.slow, pytest.mark.view, pytest.mark.browser]
DESKTOP = {"viewport": {"width": 1360, "height": 800}}
PHONE = {"viewport": {"width": 375, "height": 740}, "is_mobile": True, "has_touch": True}
both_widths = pytest.mark.parametrize("screen", [DESKTOP, PHONE], ids=["desktop", "phone"])


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=[offline])


@pytest.fixture
def tab(browser, request):
    @contextmanager
    def opened(url, screen=DESKTOP, is_cut_off=False):
        """It fails on any error in the console, any dialog, and any request to another host."""
        problems, page = [], browser.new_page(**screen)
        page.on("console", lambda message: message.type == "error" and problems.append(message.text))
        page.on("pageerror", problems.append)
        page.on("dialog", problems.append)
        page.on(
            "request",
            lambda sent: urlsplit(sent.url).netloc in ("", urlsplit(url).netloc) or problems.append(sent),
        )
        try:
            page.goto(url)
            yield page
            assert page.evaluate("document.documentElement.scrollWidth") <= screen["viewport"]["width"]
            assert [each for each in problems if not (is_cut_off and "net::ERR_" in str(each))] == []
        finally:
            if folder := os.environ.get("SKYTILE_SCREENSHOTS"):
                page.screenshot(path=f"{folder}/{request.node.name}.png", full_page=True)
            page.close()

    return opened


def says(page, selector, text):
    from playwright.sync_api import expect

    expect(page.locator(selector)).to_contain_text(text, timeout=30_000)


def drawn(page, selector):
    """In BGR."""
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
    return cv2.imdecode(np.frombuffer(page.locator(selector).screenshot(), np.uint8), cv2.IMREAD_COLOR)


def place_of(x, y, canvas):
    """Of a frame's pixel, while all of the frame is shown."""
    scale = min(canvas["width"] / SIZE[0], canvas["height"] / SIZE[1])
    return {
        "x": canvas["width"] / 2 + (x - SIZE[0] / 2) * scale,
        "y": canvas["height"] / 2 + (y - SIZE[1] / 2) * scale,
    }


@both_widths
def test_a_run_is_stepped_filtered_and_reviewed(tab, tmp_path, screen):
    run = write_run(tmp_path)
    with skytile.view(run, serve=0, labels=write_labels(tmp_path)) as viewer, tab(viewer.url, screen) as page:
        says(page, "#caption", "clip_f000000.jpg · 0:00.0 · 1 person, 1 car · 0 missed, 0 false")
        says(page, "#gallery-title", "3 objects")
        for selector in ("#classes", "#gallery"):
            says(page, selector, SCRIPT)
        assert page.locator("script").count() == 1

        page.click("#forward")
        says(page, "#caption", "f000001")
        page.click("#next-error")
        says(page, "#caption", f"f000004.jpg · 0:00.4 · 1 person, 1 car, 1 {SCRIPT} · 0 missed, 1 false")
        assert np.median(drawn(page, "#picture")[100:140, 100:250]) == 60
        page.get_by_label(SCRIPT, exact=True).uncheck()
        says(page, "#gallery-title", "2 of 3")
        page.click("#next-error")
        says(page, "#caption", "f000008.jpg · 0:00.8 · 1 person, 1 car · 1 missed, 0 false")
        page.fill("#conf", "0.8")
        says(page, "#caption", "1 person · 2 missed")
        page.fill("#conf", "0.25")
        page.fill("#scrub", "9")
        page.click("#play")
        says(page, "#caption", "f000011")
        says(page, "#play", "Play")

        page.click("#picture", position=place_of(166, 109, page.locator("#picture").bounding_box()))
        says(page, "#facts", "car 2 · not reviewed · score 0.71 · in 12 frames · 47.0")
        rows, columns = np.nonzero((np.abs(drawn(page, "#map").astype(int) - (64, 255, 102)) < 6).all(axis=2))
        page.click("#map", position={"x": columns.mean(), "y": rows.mean()})
        says(page, "#facts", "person 1")
        says(page, "#caption", "f000005")
        says(page, "#gallery [aria-pressed=true]", "person")
        page.click("#reject")
        says(page, "#gallery .rejected", "person")
        says(page, "#facts", "car 2")
        page.fill("#rename", "<b>van</b>")
        page.press("#rename", "Enter")
        says(page, "#facts", "<b>van</b> 2 · accepted")
    assert [each.class_name for each in skytile.objects(run)] == ["<b>van</b>", SCRIPT]


def test_a_slip_is_taken_back_while_the_gallery_is_filtered(tab, tmp_path):
    with skytile.view(write_run(tmp_path), serve=0) as viewer, tab(viewer.url) as page:
        says(page, "#gallery-title", "3 objects")
        page.focus("#which")
        page.select_option("#which", "none")
        for key, title in zip("jaruu", ("3 objects", "2 of 3", "1 of 3", "2 of 3", "3 objects"), strict=True):
            page.keyboard.press(key)
            says(page, "#gallery-title", title)
        says(page, "#facts", "person 1 · not reviewed")
        page.keyboard.press("a")
        page.select_option("#which", "accepted")
        says(page, "#gallery-title", "1 of 3")
        with page.expect_download() as started:
            page.click("#gpx")
        assert re.findall("<name>(.*)</name>", started.value.path().read_text()) == ["person 1"]


def test_keys_two_tabs_and_a_killed_server(tab, tmp_path):
    run, port = write_run(tmp_path), free_port(socket.SOCK_STREAM)
    with (
        served("view", run, "--serve", port) as (process, url),
        tab(url, is_cut_off=True) as page,
        tab(url, PHONE, is_cut_off=True) as other,
    ):
        says(page, "#gallery-title", "3 objects")
        for key, shown in (("End", 11), ("Shift+ArrowLeft", 1), ("ArrowRight", 2), ("j", 5), (".", 6)):
            page.keyboard.press(key)
            says(page, "#caption", f"f{shown:06d}")
        whole = drawn(page, "#picture")
        page.keyboard.press("z")
        assert (drawn(page, "#picture") != whole).mean() > 0.1
        page.keyboard.press("0")
        page.keyboard.press("w")
        says(page, "#caption", "4 windows")

        page.keyboard.press("2")
        says(other, "#gallery .accepted", "car")
        other.locator("#gallery button").nth(2).tap()
        other.tap("#reject")
        says(page, "#gallery .rejected", SCRIPT)

        process.kill()
        says(page, "#status", "does not answer")
        page.keyboard.press("r")
        says(page, "#alert", "Not saved: the review of car 2")
        with skytile.view(run, serve=port):
            says(page, "#status", "12 frames")
            says(page, "#gallery .rejected", SCRIPT)
            assert page.locator("#gallery .rejected").count() == 1
    found = skytile.objects(run, out=tmp_path / "finds.gpx")
    assert [(each.class_name, each.review) for each in found] == [("car", "accepted"), ("car", None)]
    assert re.findall("<name>(.*)</name>", (tmp_path / "finds.gpx").read_text()) == ["car 1", "car 2"]


def test_oriented_boxes_are_drawn_without_their_moved_images(tab, tmp_path):
    diamond = {"boxes": [[100, 60, 220, 180, 0.9, 0]], "corners": [[160, 60, 220, 120, 160, 180, 100, 120]]}
    run = write_run(tmp_path, [line_of(0, has_pose=False) | diamond | {"track_id": [1]}])
    shutil.rmtree(tmp_path / "images")
    with skytile.view(run, serve=0) as viewer, tab(viewer.url) as page:
        says(page, "#picture-note", "--source")
        says(page, "#map-note", "no pose")
        green, canvas = drawn(page, "#picture")[..., 1], page.locator("#picture").bounding_box()
        near = [
            [round(each) for each in place_of(*point, canvas).values()] for point in ((190, 150), (220, 180))
        ]
        assert [green[y - 5 : y + 5, x - 5 : x + 5].max() > 200 for x, y in near] == [True, False]


def test_masks_are_drawn_and_filtered(tab, scenes, tmp_path):
    bundle = skytile.export(toy_segmenter(tmp_path / "s.onnx"), tmp_path / "bundle", frame="192x144")
    log = skytile.run(bundle, scenes, tmp_path / "run")
    with skytile.view(log, serve=0) as viewer, tab(viewer.url) as page:
        says(page, "#caption", "0.png")
        tinted = drawn(page, "#picture")
        for box in page.locator("#classes input").all():
            box.uncheck()
        assert (drawn(page, "#picture") != tinted).any(axis=2).mean() > 0.5


@both_widths
def test_the_live_page_says_when_it_is_stale_and_when_the_run_has_ended(tab, toy_bundle, screen):
    with camera(toy_bundle) as (stream, send), tab(stream.url, screen) as page:
        says(page, "#status", "Waiting for the first frame")
        for index in range(6):
            send(index)
        says(page, "#caption", "cam_f000005")
        says(page, "#status", "Live")
        says(page, "#readings", "fps")
        says(page, "#gallery-title", "Newest finds")
        page.locator("#gallery button").first.click()
        says(page, "#facts", " m")
        assert page.is_visible("#map")
        says(page, "#status", "Stale: no new frame. The picture is")
        assert "fps" not in page.inner_text("#readings")
        send(6)
        says(page, "#status", "Live")
        send(None)
        says(page, "#status", "The run has ended: complete")


@pytest.mark.ground
def test_with_the_token_a_silent_autopilot_and_a_killed_run_are_shown(tab, toy_bundle, tmp_path):
    video, pose = write_video(tmp_path / "v.mp4", 200, fps=2), f"udpin:127.0.0.1:{free_port()}"
    options = "--realtime", "--pose", pose, "--serve", "0.0.0.0:0", "--out", tmp_path / "run"
    with served("run", toy_bundle, video, *options) as (process, printed):
        url = f"http://127.0.0.1:{urlsplit(printed).port}/?{urlsplit(printed).query}"
        with tab(url, PHONE, is_cut_off=True) as page:
            says(page, "#status", "Live")
            says(page, "#readings .bad", "Pose linkdown")
            process.kill()
            says(page, "#status", "Stale: skytile does not answer")
            wait_until(lambda: page.locator("body.is-stale").count())
