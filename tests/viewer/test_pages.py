"""Both pages in Chromium, at a desktop's width and a phone's."""

import re
import shutil
import socket
from urllib.parse import urlsplit

import numpy as np
import pytest

import skytile
from benchmarks.rig import free_port
from tests.flights import wait_until
from tests.mosaics import picture, write_mosaic
from tests.toys import toy_segmenter
from tests.videos import write_video
from tests.viewer.cameras import camera
from tests.viewer.runs import SCRIPT, line_of, served, write_labels, write_run
from tests.viewer.screens import PHONE, both_widths, drawn, place_of, says

pytestmark = [pytest.mark.slow, pytest.mark.browser]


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


def test_keys_two_tabs_and_a_review_that_is_sent_again_after_a_killed_server(tab, tmp_path):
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
            wait_until(lambda: page.locator("#gallery .rejected").count() == 2)
            says(page, "#gallery .rejected >> nth=0", "car")
            assert not page.is_visible("#alert")
    found = skytile.objects(run, out=tmp_path / "finds.gpx")
    assert [(each.class_name, each.review) for each in found] == [("car", "accepted")]
    assert re.findall("<name>(.*)</name>", (tmp_path / "finds.gpx").read_text()) == ["car 1"]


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


def planted(frame, found):
    """A car that stays in view, and a person who comes back as a new track, at first with no position."""
    rows, ground = [[150, 100, 160, 110, 0.6, 1]], [[47.001, 8, 5]]
    if frame.index % 50 < 7:
        rows.insert(0, [40, 40, 50, 50, 0.9, 0])
        ground.insert(
            0, [47 + frame.index * 1e-6, 8, 9 - frame.index / 20] if frame.index % 50 > 2 else [np.nan] * 3
        )
    made = skytile.Detections.from_rows(np.array(rows), found.class_names, False, found.ms)
    return made.with_columns(ground=np.array(ground))


def test_live_each_object_has_one_card_which_stays_when_a_new_run_takes_the_port(tab, toy_bundle):
    options = {"serve": free_port(socket.SOCK_STREAM), "stages": [planted], "track": False}
    with (
        camera(toy_bundle, **options) as (stream, send),
        tab(stream.url, PHONE, is_cut_off=True) as page,
    ):
        for index in (*range(7), *range(15, 50, 10), *range(50, 57)):
            send(index)
        says(page, "#caption", "f000056")
        assert page.locator("#gallery button").all_inner_texts() == ["person\n#1 · 0.90", "car\n#2 · 0.60"]
        page.locator("#gallery button").first.tap()
        says(page, "#facts", "person 1 · not reviewed · score 0.90 · 47.000055, 8.000000 ±7 m")

        page.context.set_offline(True)
        says(page, "#status", "does not answer")
        send(None)
        wait_until(lambda: is_free(options["serve"]))
        with camera(toy_bundle, **options):
            page.context.set_offline(False)
            says(page, "#status", "A new run has begun")
            assert page.locator("#gallery button").count() == 2
            page.tap("#next-run")
            says(page, "#gallery-title", "No finds yet")


def is_free(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) != 0


@pytest.mark.ground
@both_widths
def test_a_mosaic_is_the_map_and_sharpens_as_it_is_zoomed(tab, tmp_path, screen):
    size = 6000, 3000
    pixels = picture(size, [])
    pixels[1494:1506, 2994:3006] = 255, 0, 0
    log = skytile.run("builtin:colour", write_mosaic(tmp_path / "a.tif", pixels), tmp_path / "run")
    with skytile.view(log, serve=0) as viewer, tab(viewer.url, screen) as page:
        says(page, "#gallery-title", "1 object")
        assert page.locator("#map").bounding_box()["width"] > 0.6 * screen["viewport"]["width"] - 50
        wait_until(lambda: (drawn(page, "#map") < 200).mean() > 0.15)

        def red_px():
            blue, green, red = np.moveaxis(drawn(page, "#map"), 2, 0)
            return ((red > 250) & (green < 5) & (blue < 5)).sum()

        assert red_px() < 10
        for _ in range(6):
            page.locator("#map-zoom button").first.click()
        wait_until(lambda: red_px() > 500)
