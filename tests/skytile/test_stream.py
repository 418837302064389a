"""`skytile.run` and `skytile.stream`."""

import dataclasses
import subprocess
import sys
import threading

import numpy as np
import pytest

import skytile
from tests.toys import scene
from tests.videos import write_video


class Camera:
    """Endless, and fills one buffer again and again, as a vendor's SDK does."""

    released = False

    def frames(self):
        buffer = scene()
        try:
            for index in range(10**9):
                buffer[:] = scene(index)
                yield buffer
        finally:
            self.released = True


@pytest.fixture
def detector(toy_bundle):
    with skytile.load(toy_bundle) as loaded:
        yield loaded


@pytest.fixture
def no_thread_is_left():
    before = set(threading.enumerate())
    yield
    assert set(threading.enumerate()) <= before


def test_run_writes_the_log_of_the_command_and_prints_nothing(cli, capfd, toy_bundle, tmp_path):
    video = write_video(tmp_path / "a.mp4", 6)
    options = ["--conf", 0.3, "--tiles", "2x1", "--classes", "car,person", "--frames", 4, "--annotate"]
    assert "magnification" in cli("run", toy_bundle, video, "--out", tmp_path / "cli", *options).err
    log = skytile.run(
        toy_bundle,
        video,
        tmp_path / "api",
        conf=0.3,
        tiles="2x1",
        classes="car,person",
        frames=4,
        annotate=True,
    )
    expected = skytile.RunLog(tmp_path / "cli")
    assert capfd.readouterr() == ("", "")
    assert [(r.frame, r.t, r.boxes.tolist()) for r in log] == [
        (r.frame, r.t, r.boxes.tolist()) for r in expected
    ]
    assert (log.info.settings, log.info.warnings) == (expected.info.settings, expected.info.warnings)
    assert len(list(log)) == 4
    assert (tmp_path / "api" / "annotated.mp4").exists()


def test_a_buffer_that_is_filled_again_gives_each_frames_own_boxes(detector):
    for frame, found in (pairs := list(skytile.stream(detector, Camera().frames(), frames=8))):
        assert np.array_equal(frame.image, scene(frame.index))
        assert np.array_equal(found.rows, detector(scene(frame.index)).rows)
    assert len(pairs) == 8


@pytest.mark.parametrize(
    ("source", "count"),
    [
        (scene(), 1),
        (scene()[..., 0], 1),
        (np.stack([scene(), scene(1)]), 2),
        ((scene(), scene(1)), 2),
        ([], 0),
    ],
)
def test_one_array_or_many(detector, source, count):
    assert [frame.size for frame, _ in skytile.stream(detector, source)] == [(192, 144)] * count


def test_frames_bring_their_times_and_poses_into_the_log(detector, tmp_path):
    pose = skytile.Pose(lat=47.1234567, lon=8.5, height_m=60.0, pitch_deg=90.0)
    frames = [skytile.Frame(7, "a.jpg", 1.5, scene(), pose=pose), skytile.Frame(8, "b.jpg", 2.0, scene())]
    log = skytile.run(detector, frames, tmp_path / "run")
    assert [(r.index, r.frame, r.t, r.pose) for r in log] == [
        (7, "a.jpg", 1.5, pose),
        (8, "b.jpg", 2.0, None),
    ]


def test_a_bare_model_takes_its_size_from_the_first_array_and_loses_none(toy_onnx):
    frames = (scene(index, (200, 160)) for index in range(3))
    with skytile.stream(toy_onnx, frames) as results:
        assert [frame.index for frame, _ in results] == [0, 1, 2]


@pytest.mark.usefixtures("no_thread_is_left")
@pytest.mark.parametrize("way", ["break", "with", "close", "exception"])
@pytest.mark.realtime
def test_leaving_early_closes_the_camera_the_threads_and_the_log(toy_bundle, tmp_path, way):
    camera = Camera()

    def opened():
        return skytile.stream(toy_bundle, camera.frames(), out=tmp_path / "run", sinks=[lambda *pair: None])

    if way == "break":
        for _ in opened():
            break
    elif way == "with":
        with opened() as results:
            next(results)
    elif way == "close":
        next(results := opened())
        results.close()
    else:
        with pytest.raises(ZeroDivisionError):
            for frame, _ in opened():
                print(1 / frame.index)
    log = skytile.RunLog(tmp_path / "run")
    assert (camera.released, len(list(log)), log.info.ended) == (True, 1, "stopped")


@pytest.mark.usefixtures("no_thread_is_left")
@pytest.mark.parametrize("part", ["stages", "sinks"])
@pytest.mark.realtime
def test_an_exception_in_a_callback_is_raised_and_closes_everything(toy_bundle, tmp_path, part):
    camera = Camera()

    def fails(frame, found):
        return {0: found, 1: found}[frame.index]

    with pytest.raises(KeyError):
        skytile.run(toy_bundle, camera.frames(), tmp_path / "run", **{part: [fails]})
    log = skytile.RunLog(tmp_path / "run")
    assert (camera.released, log.info.ended) == (True, "KeyError(2)")
    assert len(list(log)) >= 2
    assert not any("too slow" in warning for warning in log.info.warnings)


def test_a_program_that_ends_with_its_stream_open_still_closes_the_log(toy_bundle, scenes, tmp_path):
    program = "import skytile, sys; next(kept := skytile.stream(*sys.argv[1:3], out=sys.argv[3]))"
    done = subprocess.run(
        [sys.executable, "-c", program, toy_bundle, scenes, tmp_path / "run"],
        capture_output=True,
        timeout=600,
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
    assert skytile.RunLog(tmp_path / "run").info.ended == "stopped"


def test_a_loaded_model_stays_open_and_keeps_its_settings(detector):
    assert len(list(skytile.stream(detector, [scene()]))) == len(list(skytile.stream(detector, [scene()])))
    with pytest.raises(skytile.InputError, match="conf"):
        skytile.stream(detector, [scene()], conf=0.5)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (3.5, {}, "The source is a float"),
        (["a.jpg"], {}, "array"),
        ([scene()], {"annotate": True}, "Give `out`"),
        ([scene()], {"stages": len}, "Give a list"),
        ([scene()], {"stages": [lambda frame, found: None]}, "returned NoneType"),
        ([scene()], {"stages": [lambda _, f: dataclasses.replace(f, score=f.score[:1])]}, "1 scores"),
        ([scene()], {"sinks": [skytile.Sink]}, "A sink is"),
        ([scene()], {"sinks": [skytile.Sink(print, policy="newest")]}, "keep-all or newest-wins"),
    ],
)
def test_a_mistake_is_named(detector, source, options, message):
    with pytest.raises(skytile.InputError, match=message):
        list(skytile.stream(detector, source, **options))


def test_stages_run_in_order_and_their_columns_reach_the_sinks_and_the_log(detector, tmp_path):
    def best_two(frame, found):
        return found[:2]

    def described(frame, found):
        ground = [[47.5, 8.25, 3.0], [np.nan] * 3]
        return found.with_columns(track_id=[4, 5], ground=ground, note=["=a", "ü"], far=[True, False])

    seen = []
    log = skytile.run(
        detector,
        [scene()],
        tmp_path / "run",
        stages=[best_two, described],
        sinks=[lambda _, f: seen.append(f)],
    )
    (record,), (found,) = log, seen
    np.testing.assert_equal(record.detections.columns, found.columns)
    np.testing.assert_allclose(record.detections.rows, detector(scene()).rows[:2], atol=0.01)
    assert record.detections.labels == found.labels
    assert "stages" in record.ms


def test_a_sleeping_newest_wins_sink_holds_nothing_up_and_its_drops_are_counted(detector, tmp_path):
    """It sleeps until the last frame has been detected, so a detector that waited for it would never end."""
    all_detected, taken = threading.Event(), []

    def sleepy(frame, found):
        taken.append((frame.index, all_detected.wait(600)))

    sink = skytile.Sink(sleepy, policy="newest-wins")
    for frame, _ in skytile.stream(detector, Camera().frames(), frames=40, sinks=[sink], out=tmp_path / "r"):
        if frame.index == 39:
            all_detected.set()
    assert taken[-1] == (39, True)
    assert all(woke for _, woke in taken)
    assert sink.dropped == 40 - len(taken) >= 35
    log = skytile.RunLog(tmp_path / "r")
    assert log.info.sinks == [
        {"name": "sleepy", "policy": "newest-wins", "frames": len(taken), "dropped": sink.dropped}
    ]
    assert len(list(log)) == 40


def test_a_sink_may_draw_on_its_frame(detector):
    class Painter(skytile.Sink):
        backlog, painted, is_closed = 1, 0, False

        def write(self, frame, found):
            frame.image[:] = 0
            self.painted += 1

        def close(self):
            self.is_closed = True

    pairs = list(skytile.stream(detector, Camera().frames(), frames=20, sinks=[painter := Painter()]))
    assert all(np.array_equal(frame.image, scene(frame.index)) for frame, _ in pairs)
    assert (painter.painted, painter.dropped, painter.is_closed) == (20, 0, True)


def test_a_copy_keeps_its_pixels_when_the_frame_is_drawn_on():
    frame = skytile.Frame(0, "a.jpg", 0.0, scene())
    clean = frame.copy()
    frame.image[:] = 0
    assert np.array_equal(clean.image, scene())


def test_a_lent_frame_is_copied_only_when_its_pixels_are_asked_for():
    frame = skytile.Frame(0, "a.jpg", 0.0, scene())
    copy = frame.lend()
    assert copy.picture.planes[0] is frame.image
    copy.image[:] = 0
    assert (copy.picture.planes[0].any(), np.array_equal(frame.image, scene())) == (False, True)


def test_bench_returns_what_the_command_prints(cli, capfd, toy_bundle):
    printed = cli("bench", toy_bundle, "--frames", 2, "--json").json
    assert skytile.bench(toy_bundle, [scene()], frames=2).keys() == printed.keys()
    assert capfd.readouterr() == ("", "")


def test_closing_onnxruntime_ends_its_thread_and_it_can_still_be_called(toy_bundle):
    earlier = set(threading.enumerate())
    with skytile.load(toy_bundle, backend="onnxruntime") as detector:
        before = detector(scene(0))
    assert set(threading.enumerate()) <= earlier
    assert np.array_equal(detector(scene(0)).rows, before.rows)
