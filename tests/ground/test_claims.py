"""With no option given, an object is inside its radius, and no more is called searched than was."""

import shutil
from dataclasses import replace
from datetime import datetime, timezone
from functools import cache

import numpy as np
import pytest
import shapely

import skytile
from benchmarks import rig
from benchmarks.surveys import degrees, lanes, pose_errors, scattered, write_run
from tests.autopilots import DATE, Script, quaternion, write_tlog
from tests.ground.worlds import CAMERA, LANDS, covered_m2, errors_of, ground_under, on_land, rewrite, zoomed
from tests.videos import write_video

FPS, HALVES = 5, [(0, 0, 520, 720), (440, 0, 960, 720)]


def photos(folder, random, down, targets, bias):
    """Two flights, which took off at different heights. A deadline let half of each photo be searched."""
    first = lanes(3, 240, 15, 35, up=60, down=down, **CAMERA)
    takeoffs = [0] * len(first) + [int(random.choice([-15, 25]))] * len(first)
    shots = first + [replace(each, east=each.east + 10, up=60 + takeoffs[-1]) for each in first]
    errors = pose_errors(random, len(shots)) + bias
    errors[:, 2] -= takeoffs
    write_run(folder, shots, errors, targets, random, missed=0.1)

    def change(line):
        line["pose"]["altitude_m"] += 400 + takeoffs[line["index"]]
        return line | {"tiles": [HALVES[line["index"] % 2]]}

    rewrite(folder, change)
    return [(shot, HALVES[at % 2]) for at, shot in enumerate(shots)], {}


def filmed(folder, random, shots, targets, bias):
    """The picture stalls twice. Returns the poses as the aircraft knew them, and the frames that came."""
    errors = pose_errors(random, len(shots), 0.99) + bias
    write_run(folder, shots, errors, targets, random, fps=FPS, missed=0.1)
    stalled = {at + each for at in random.integers(10, len(shots) - 20, 2).tolist() for each in range(12)}
    rewrite(folder, lambda line: None if line["index"] in stalled else line)
    misread = [shot.misread(error) for shot, error in zip(shots, errors.tolist(), strict=True)]
    return misread, [(shot, None) for at, shot in enumerate(shots) if at not in stalled]


def subtitled_video(folder, random, down, targets, bias):
    """Its middle lane is flown with a digital zoom of 2."""
    shots = lanes(3, 240, 2, 35, up=60, down=down, **CAMERA)
    zooms = [2 if each.east == 35 else 1 for each in shots]
    known, seen = filmed(folder, random, list(map(zoomed, shots, zooms)), targets, bias)
    video, cues = write_video(folder.parent / "gone.mp4", 2), []
    for at, (shot, zoom) in enumerate(zip(known, zooms, strict=True)):
        pose = shot.pose()
        start, end = (f"00:{n // FPS // 60:02}:{n // FPS % 60:02},{n % FPS * 200:03}" for n in (at, at + 1))
        cues.append(
            f"{at + 1}\n{start} --> {end}\n[focal_len: 335] [dzoom_ratio: {zoom}0000, delta:0] "
            f"[latitude: {pose['lat']:.6f}] [longitude: {pose['lon']:.6f}] "
            f"[rel_alt: {shot.up:.3f} abs_alt: {shot.up + 400:.3f}] "
            f"[gb_yaw: {shot.yaw:.1f} gb_pitch: {-shot.down:.1f} gb_roll: {shot.roll:.1f}]\n\n"
        )
    video.with_suffix(".srt").write_text("".join(cues))
    rewrite(folder, lambda line: line | {"pose": None}, source=str(video))
    return seen, {}


def camera_and_flight_log(folder, random, down, targets, bias):
    """The autopilot's clock steps, and later the ground station's. Only the log's name is given."""
    shots = lanes(3, 240, 2, 35, up=60, down=down, **CAMERA)
    known, seen = filmed(folder, random, shots, targets, bias)
    script, packets, (boot_at, laptop_at) = Script(), [], np.add(np.sort(random.uniform(10, 60, 2)), (0, 8))
    boot_step_s, laptop_step_s = random.choice([-2, 3], 2).tolist()
    for at, shot in enumerate(known):
        t, (lat, lon) = at / FPS, degrees(np.array([[shot.east, shot.north]]))[0] * 1e7
        ms, mm = round(1000 * (100 + t + boot_step_s * (t > boot_at))), round(1000 * shot.up)
        aim = quaternion(shot.yaw, -shot.down, shot.roll)
        said = [
            script.heartbeat(),
            script.say("global_position_int", ms, round(lat), round(lon), mm + 400_000, mm, 0, 0, 0, 0),
            script.say("attitude", ms, 0, 0, np.radians(shot.yaw), 0, 0, 0),
            script.say("gimbal_device_attitude_status", 0, 0, ms, 4 | 8 | 16 | 64, aim, 0, 0, 0, 0),
        ]
        packets += [(t + laptop_step_s * (t > laptop_at), each) for each in said]

    def change(line):
        utc = datetime.fromtimestamp(DATE + line["t"], timezone.utc).isoformat()
        return line | {"utc": utc, "pose": {"lens": line["pose"]["lens"]}}

    rewrite(folder, change, source="csi://0", source_kind="live")
    return seen, {"pose": write_tlog(folder.parent / "flight.tlog", packets)}


def flown(tmp_path, sortie, seed):
    """The objects' errors in radii, and the coverage as a share of the ground under the windows."""
    random, land = np.random.default_rng(seed), list(LANDS.values())[seed % len(LANDS)]
    targets = on_land(scattered(random, random.choice([12, 30, 90]), (-15, 20), (85, 220), 4), land)
    bias = np.append(random.normal(0, 1.3, 2), np.zeros(4))
    windows, files = sortie(tmp_path / str(seed) / "run", random, random.choice([90, 60, 45]), targets, bias)
    found = skytile.objects(tmp_path / str(seed) / "run", **files)
    (errors, distinct), truth = errors_of(found, targets), [ground_under(a, land, b) for a, b in windows]
    assert distinct >= 0.8 * len(targets), "most are on the map"
    return errors.error_m / errors.radius_m, covered_m2(found) / shapely.union_all(truth).area


@pytest.fixture(scope="module")
def flown_once(tmp_path_factory):
    return cache(lambda sortie, seed: flown(tmp_path_factory.mktemp("flown"), sortie, seed))


@pytest.mark.parametrize("seeds", [range(1, 2), pytest.param(range(10), marks=pytest.mark.slow)], ids=len)
@pytest.mark.parametrize(
    "sortie", [photos, subtitled_video, pytest.param(camera_and_flight_log, marks=pytest.mark.ground)]
)
def test_positions_and_coverage_hold(flown_once, sortie, seeds):
    radii, shares = zip(*(flown_once(sortie, seed) for seed in seeds), strict=True)
    assert (np.concatenate(radii) <= 1).mean() >= 0.9
    assert np.concatenate(radii).max() < 3
    assert 0.5 < min(shares) <= max(shares) <= 1


def over_an_orchard(folder, lane, has_angles=True, **options):
    """Its ground repeats every two pictures."""
    places = degrees(np.array([(0, lane.north_m(t)) for t in range(lane.seconds + 1)]))
    rows = [f"{t},{lat},{lon},{rig.HEIGHT_M}" for t, (lat, lon) in enumerate(places)]
    (table := folder / "poses.csv").write_text("\n".join(["t,lat,lon,height_m", *rows]))
    options |= {"fov_deg": rig.FOV_DEG} | ({"pitch_deg": 90, "heading_deg": 0} if has_angles else {})
    return skytile.run("builtin:colour", lane.film(folder / "a.mp4"), folder / "run", pose=table, **options)


def test_ground_that_repeats_neither_moves_a_short_flights_objects_nor_widens_them(tmp_path):
    """Of so few pairs of views, one that matches in the wrong place is a large share."""
    log = over_an_orchard(tmp_path, lane := rig.Lane(8, fps=10), track=True)
    errors, distinct = errors_of([each for each in skytile.objects(log) if each.score > 0.5], lane.people(0))
    assert distinct == len(errors.error_m) == 6
    assert errors.error_m.max() < 0.5 and errors.radius_m.max() < 8


@pytest.mark.parametrize("starts_s", [[5], pytest.param(range(3, 8), marks=pytest.mark.slow)], ids=len)
@pytest.mark.parametrize("has_angles", [True, False])
def test_ground_that_repeats_is_not_matched_across_a_lost_link(tmp_path, has_angles, starts_s):
    """Nothing else ties the two halves, and a stated pitch is not to be blamed."""
    log = over_an_orchard(tmp_path, lane := rig.Lane(14, fps=10), has_angles, sweep=True)
    for start_s in starts_s:
        run = shutil.copytree(log.folder, tmp_path / str(start_s))
        rewrite(run, lambda line, at=start_s: line | ({"pose": None} if 0 < line["t"] - at < 2.6 else {}))
        found = skytile.objects(run)
        errors, distinct = errors_of([each for each in found if each.score > 0.5], lane.people(0))
        assert distinct == len(errors.error_m) == 9 and errors.error_m.max() < 0.5
        assert not [each for each in found.warnings if "stated" in each or "disagree" in each]
