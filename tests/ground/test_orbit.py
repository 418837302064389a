import pytest

import skytile
from skytile.demo import MODEL
from skytile_capture.recording.recorder import Recorder
from skytile_capture.recording.writer import write_manifest
from skytile_capture.sim import scene
from skytile_capture.sim.camera import Encoder
from tests.flights import Bench

pytestmark = pytest.mark.slow
FRAME_S = 8 / 30
"""As with `fly --sim --time-scale 8`."""


def views(bench):
    """The camera's pose at each frame, with a while on the ground at either end."""
    yield from [bench.aircraft.camera_pose()] * 15
    while bench.aircraft.phase != "ground":
        for _ in range(5):
            bench.tick(FRAME_S / 5)
        if bench.pilot.is_finished:
            bench.firmware.obey("land")
        yield bench.aircraft.camera_pose()
    yield from [bench.aircraft.camera_pose()] * 15


@pytest.fixture(scope="module")
def orbit(tmp_path_factory):
    """Three vehicles that hide one another in turn, from take-off to landing."""
    folder = tmp_path_factory.mktemp("orbit")
    bench = Bench(folder, "{climb: 140}, {orbit: {radius_cm: 300, laps: 1}}")
    recorder, encoder = Recorder(folder / "orbit"), Encoder()
    write_manifest(folder / "orbit", {"fps": 1 / FRAME_S})
    for index, pose in enumerate(views(bench)):
        t = index * FRAME_S
        recorder.message({"kind": "state", "t": t, "text": bench.aircraft.state_packet().decode()})
        for datagram in encoder.datagrams(scene.render(pose, scene.line_up(3, 300))[0]):
            recorder.video(t, datagram)
    recorder.video(t, None)
    assert recorder.decoded > 250
    return skytile.export(MODEL, folder / "bundle"), folder / "orbit"


@pytest.mark.parametrize("track", [True, False])
def test_the_targets_of_a_simulated_orbit_are_counted_exactly(orbit, tmp_path, track):
    found = skytile.objects(skytile.run(*orbit, tmp_path / "run", track=track), min_sightings=3)
    assert found.counts == {"rc_car": 1, "atv_sherp": 1, "truck_peterbilt": 1}
    assert all(each.crop.is_file() for each in found)
