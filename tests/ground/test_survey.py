"""The simulated survey, from its files and in real time."""

import csv
import socket
import threading
import time
from contextlib import contextmanager, suppress

import numpy as np
import onnx
import pytest

import skytile
from benchmarks.positions import Errors
from benchmarks.rig import free_port
from skytile.demo import MODEL
from skytile_capture.sim import lawnmower, rehearsal
from tests.flights import side_by_side

pytestmark = [pytest.mark.ground, pytest.mark.slow]


@pytest.fixture(scope="module")
def survey(tmp_path_factory):
    folder = tmp_path_factory.mktemp("survey")
    rehearsal.write_survey(folder, MODEL, False, lambda: None)
    skytile.export(folder / "detector.onnx", folder / "bundle", tiles="1x1")
    return folder


def assert_each_target_once(survey, rows):
    """From rows of class, latitude, longitude and radius."""
    targets = list(csv.DictReader((survey / "targets.csv").read_text().splitlines()))
    truth = np.array([(float(each["lat"]), float(each["lon"])) for each in targets])
    nearest = [int(np.abs(truth - row[1:3]).sum(axis=1).argmin()) for row in rows]
    assert sorted(nearest) == list(range(len(targets))), rows
    assert [row[0] for row in rows] == [targets[each]["class"] for each in nearest]
    assert Errors.of([row[1:] for row in rows], truth[nearest]).inside == 1


def mapped(run, **options):
    found = skytile.objects(run, min_sightings=3, **options)
    return [(each.class_name, each.lat, each.lon, each.radius_m) for each in found if each.lat]


@side_by_side
def test_over_a_link_that_is_cut_and_rebooted(survey, tmp_path):
    port, texts = free_port(), []
    flight = rehearsal.Rehearsal(survey, port, 0, ["link-gap", "reboot"], texts.append)
    threading.Thread(target=flight.play, daemon=True).start()
    try:
        options = {"pose": f"udpin:127.0.0.1:{port}", "fov_deg": lawnmower.FOV_DEG, "notify": True}
        log = skytile.run(survey / "bundle", flight.video_address, tmp_path / "run", **options)
    finally:
        flight.stop.set()
    lacks = np.array([line.index / lawnmower.FPS for line in log if not line.pose and line.index > 20])
    assert len(list(log)) == lawnmower.FRAMES
    assert [np.ptp(lacks[np.abs(lacks - middle) < 4]) for middle in (17.5, 36)] == pytest.approx(
        [4.5, 1.5], abs=0.6
    )
    assert len(lacks) < 75
    assert_each_target_once(survey, mapped(log))
    assert sorted(text.split()[0] for text in texts) == sorted(row[0] for row in mapped(log)), texts


@contextmanager
def relay(address, from_s, held_s):
    """Passes a camera's bytes on, but for a time in which it keeps them."""
    with socket.create_server(("127.0.0.1", 0)) as server:

        def pass_on():
            with (
                suppress(OSError),
                server.accept()[0] as viewer,
                socket.create_connection(("127.0.0.1", int(address.rpartition(":")[2]))) as camera,
            ):
                start, kept = time.monotonic(), b""
                while content := camera.recv(1 << 20):
                    kept += content
                    if not 0 <= time.monotonic() - start - from_s < held_s:
                        viewer.sendall(kept)
                        kept = b""

        threading.Thread(target=pass_on, daemon=True).start()
        yield f"tcp://127.0.0.1:{server.getsockname()[1]}"


@pytest.mark.parametrize("from_s", [0, 12])
@side_by_side
def test_from_a_model_yet_to_be_exported_and_through_a_relay_that_holds_the_video(survey, tmp_path, from_s):
    model = onnx.load(survey / "detector.onnx")
    model.doc_string = str(tmp_path)  # so that the cache does not know it
    onnx.save(model, tmp_path / "detector.onnx")
    port = free_port()
    flight = rehearsal.Rehearsal(survey, port, 0, [], lambda text: None)
    threading.Thread(target=flight.play, daemon=True).start()
    options = {"pose": f"udpin:127.0.0.1:{port}", "fov_deg": lawnmower.FOV_DEG, "notify": True}
    try:
        with relay(flight.video_address, from_s, 4) as address:
            for frame, _ in skytile.stream(
                tmp_path / "detector.onnx", address, out=tmp_path / "run", **options
            ):
                if frame.index > 22 * lawnmower.FPS:
                    break
    finally:
        flight.stop.set()
    lines = [line for line in skytile.RunLog(tmp_path / "run") if line.pose]
    truth = np.array(
        [lawnmower.degrees(*lawnmower.true_pose(line.index / lawnmower.FPS)[:2]) for line in lines]
    )
    off_m = np.hypot(*(([(line.pose.lat, line.pose.lon) for line in lines] - truth) * (111_171, 76_056)).T)
    assert off_m.max() < 8
    assert set(range(12 * lawnmower.FPS, 20 * lawnmower.FPS)) <= {line.index for line in lines}
    found = [each for each in skytile.objects(tmp_path / "run") if each.lat]
    assert found
    assert not any(each.path for each in found)


def test_from_its_files_with_the_pose_added_afterwards(survey, tmp_path):
    log = skytile.run(survey / "bundle", survey / "survey.mp4", tmp_path / "run")
    assert_each_target_once(survey, mapped(log, pose=survey / "survey.tlog", fov_deg=lawnmower.FOV_DEG))
