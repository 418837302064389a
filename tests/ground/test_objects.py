"""`run --track` and `objects`, from the video to the table."""

import csv
from collections import defaultdict
from functools import cache
from hashlib import sha256
from itertools import combinations

import av
import cv2
import numpy as np
import pytest

import skytile
from skytile_edge.backends.base import Backend
from skytile_edge.sinks.drawing import Trails, draw_record
from tests.paths import SHARED, SHARED_ONNX
from tests.toys import scene, toy_segmenter
from tests.tracked import write_log
from tests.videos import write_video


@pytest.fixture
def run(tmp_path):
    """With no ids: a car that is once taken for a person, one that stands, and a flicker."""
    frames = [
        [[30 * n, 50, 30 * n + 40, 70, 0.9 - n / 100, int(n != 3)], [300, 400, 310, 420, 0.5, 0]]
        for n in range(6)
    ]
    frames[2].append([600, 20, 610, 30, 0.3, 0])
    return write_log(
        tmp_path / "run", frames, classes=("=1+1", "car"), source=str(tmp_path / "clip.mp4"), step=2
    )


def test_a_log_with_no_ids_is_counted(cli, run):
    log = (run / "predictions.jsonl").read_bytes()
    result = cli("objects", run, "--json").json
    assert result["counts"] == {"car": 1, "=1+1": 1}
    listed = [*result["objects"], *result["unconfirmed"]]
    assert [(each["sightings"], each["confirmed"]) for each in listed] == [(6, True), (6, True), (1, False)]
    assert result["objects"][0] == {
        **{"id": 1, "class": "car", "first_t": 0, "last_t": 2.5, "sightings": 6, "score": 0.9},
        **{"frame": "clip_f000002.jpg", "index": 2, "box": [30, 50, 70, 70], "crop": None},
        **{"lat": None, "lon": None, "radius_m": None, "path": [], "review": None, "confirmed": True},
        **{"taken": None, "note": None, "marked": False, "pinned": False, "found_by": []},
    }
    assert "no crop of 3 objects" in result["warnings"][0]
    done = cli("objects", run, "--min-sightings", 2)
    assert "2 objects: 1 car, 1 =1+1\nLeft out 1 with fewer than 2 sightings" in done.out
    rows = csv.DictReader((run / "objects/objects.csv").read_text().splitlines())
    assert ([row["class"] for row in rows], (run / "predictions.jsonl").read_bytes()) == (
        ["car", "'=1+1"],
        log,
    )


def test_one_sighting_counts_where_no_more_could_be_had(tmp_path):
    frames = [[[100, 100, 120, 120, 0.9, 0]], *[[]] * 9]
    slow, quick = (write_log(tmp_path / str(fps), frames, fps=fps) for fps in (0.5, 10))
    assert [len(skytile.objects(run)) for run in (slow, quick)] == [1, 0]


CAR, NOSE, TAIL = [100, 100, 170, 130], [101, 102, 120, 128], [150, 102, 169, 128]


@pytest.mark.parametrize(
    ("frames", "count"),
    [
        ([{1: CAR}] * 8 + [{1: CAR, 2: NOSE, 3: TAIL}] * 2 + [{3: TAIL}], 1),
        ([{1: CAR, 2: NOSE, 3: TAIL}] * 5, 2),
        ([{1: CAR, 2: [x, 105, x + 15, 125]} for x in range(110, 190, 10)], 2),
        ([{1: CAR, 2: [120, 110, 190, 140]}] * 5, 2),
        ([{1: CAR}] * 10 + [{1: CAR, 2: [110, 105, 180, 135]}], 1),
    ],
    ids=[
        "behind a pole",
        "two in a third box",
        "one passes another",
        "side by side",
        "boxed twice for a moment",
    ],
)
def test_pieces_of_one_object_are_counted_once(tmp_path, frames, count):
    rows = [[[*box, 0.9 - each / 10, 1] for each, box in frame.items()] for frame in frames]
    found = skytile.objects(
        write_log(tmp_path / "run", rows, list(map(list, frames))), min_sightings=1, mot_out=tmp_path / "a"
    )
    assert (len(found), found.objects[0].sightings) == (count, len(frames))
    lines = [tuple(line.split(",")[:2]) for line in (tmp_path / "a").read_text().splitlines()]
    assert len(set(lines)) == len(lines)


def test_mot_text_has_the_logs_own_boxes(cli, run, tmp_path):
    skytile.objects(run, min_sightings=1, mot_out=(path := tmp_path / "new" / "mot.txt"))
    lines = path.read_text().splitlines()
    assert (len(lines), lines[2]) == (13, "3,1,30.00,50.00,40.00,20.00,0.89,-1,-1,-1")
    assert "already exists" in cli("objects", run, "--mot-out", path).err
    assert cli("objects", run, "--mot-out", path, "--force", "--min-sightings", 2).code == 0
    assert len(path.read_text().splitlines()) == 12


def test_the_crop_is_the_best_view_wherever_the_video_now_is(run, tmp_path):
    (tmp_path / "moved").mkdir()
    video = write_video(
        tmp_path / "moved/renamed.mp4",
        12,
        size=(640, 512),
        draw=lambda n, size: np.full((512, 640, 3), 20 * n, np.uint8),
    )
    found = skytile.objects(run, source=video)
    assert found.unconfirmed[0].crop.is_file()
    crop = cv2.imread(str(found.objects[0].crop))
    assert (crop.shape, round(crop.mean() / 20), found.warnings) == ((68, 88, 3), 2, ())
    (run / "objects/crops/mine.jpg").write_bytes(b"mine")
    skytile.objects(run, source=video, min_sightings=2)
    assert sorted(path.name for path in (run / "objects/crops").iterdir()) == ["1.jpg", "2.jpg", "mine.jpg"]


def test_a_table_that_was_edited_is_kept(run):
    skytile.objects(run)
    (run / "objects/objects.csv").write_text("my notes")
    skytile.objects(run, min_sightings=1)
    found = skytile.objects(run)
    assert (len(found), "was edited" in found.warnings[0], (run / "objects/objects.csv").read_text()) == (
        3,
        True,
        "my notes",
    )


def test_a_run_that_found_nothing_has_no_objects(cli, tmp_path):
    assert (
        "0 objects" in cli("objects", write_log(tmp_path / "run", [[], []]), "--mot-out", tmp_path / "a").out
    )
    assert (tmp_path / "a").read_text() == ""


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--min-sightings", 0], "from 1 up"),
        (["--out", "a.xlsx"], ".geojson or .csv"),
        (["--mot-out", "run/predictions.jsonl", "--force"], "own log"),
        (["--source", "gone"], "does not exist"),
    ],
)
def test_wrong_options_are_refused(cli, run, monkeypatch, options, message):
    monkeypatch.chdir(run.parent)
    done = cli("objects", run, *options)
    assert (done.code, message in done.err, (run / "objects").exists()) == (2, True, False)


def test_a_segmenter_has_no_tracks(cli, scenes, tmp_path):
    bundle = skytile.export(toy_segmenter(tmp_path / "a.onnx"), tmp_path / "b", frame="192x144").folder
    assert "--track follows boxes" in cli("run", bundle, scenes, "--out", tmp_path / "run", "--track").err
    assert "holds masks" in cli("objects", skytile.run(bundle, scenes, tmp_path / "run").folder).err


def test_a_tracked_run_logs_ids_and_draws_them(cli, toy_bundle, tmp_path):
    video = write_video(tmp_path / "a.mkv", 6, draw=lambda n, size: np.roll(scene(), 2 * n, axis=1))
    done = cli("run", toy_bundle, video, "--out", tmp_path / "run", "--track", "--annotate")
    assert "skytile objects" in done.out
    lines, trails = list(skytile.RunLog(tmp_path / "run")), Trails()
    assert all(len(set(line.extra["track_id"])) == len(line.boxes) > 0 and line.ms["track"] for line in lines)
    assert max(map(len, [trails.follow(line) for line in lines][-1])) == 6
    logged, found = (
        {each for line in lines for each in line.extra["track_id"]},
        skytile.objects(tmp_path / "run", min_sightings=1),
    )
    assert {each.id for each in found} <= logged
    assert len(found) > 0.9 * len(logged)
    with_ids = draw_record(scene(), lines[0])
    del lines[0].extra["track_id"]
    assert (with_ids != draw_record(scene(), lines[0])).any()
    with av.open(tmp_path / "run/annotated.mp4") as annotated:
        assert len(list(annotated.decode(video=0))) == 6


@pytest.fixture(scope="module")
def real_bundle(tmp_path_factory):
    return skytile.export(
        SHARED_ONNX, tmp_path_factory.mktemp("real") / "b", frame="640x512", imgsz=640, zoom=True
    )


@pytest.fixture(scope="module")
def known_tiles():
    return {}


@pytest.fixture
def options(request, known_tiles, monkeypatch):
    """In a crowd, zoom falls back on the plain run's tiles, so the network is asked about each only once.

    A deadline's planner goes by the network's time, and gets no such help.
    """

    def remembering(infer):
        def infer_new(backend, tiles, class_mask):
            keys = [(backend.config.role, backend.variant, sha256(tile).digest()) for tile in tiles]
            if new := [at for at, key in enumerate(keys) if key not in known_tiles]:
                outputs = infer(backend, tiles[new], class_mask)
                known_tiles.update(
                    {keys[at]: [each[n].copy() for each in outputs] for n, at in enumerate(new)}
                )
            return list(map(np.stack, zip(*(known_tiles[key] for key in keys), strict=True)))

        return infer_new

    if "deadline_ms" not in request.param:
        for kind in Backend.__subclasses__():
            monkeypatch.setattr(kind, "infer", remembering(kind.infer))
    return request.param


WAYS = pytest.mark.parametrize(
    "options",
    [{"track": True}, {"deadline_ms": 1}, {"track": True, "zoom": False}, {"deadline_ms": 1, "zoom": False}],
    ids=str,
    indirect=True,
)


@pytest.mark.slow
@pytest.mark.shared
@pytest.mark.parametrize("step_px", [4, 12])
@WAYS
def test_a_walking_person_has_one_id_and_the_box_keeps_up(real_bundle, options, step_px):
    ids = []
    for frame, found in skytile.stream(
        real_bundle, SHARED / f"faults/video/mover{step_px}.mp4", classes="Person", **options
    ):
        offsets = (found.xyxy[:, :2] + found.xyxy[:, 2:]) / 2 - (53 + step_px * frame.index, 457)
        on_the_path = (np.abs(offsets[:, 1]) < 12) & (offsets[:, 0] < 20)
        assert (np.hypot(*offsets[on_the_path].T) < 6).all(), frame.index
        ids += found.track_id[on_the_path].tolist()
    assert (len(set(ids)), len(ids) >= 16) == (1, True)


@pytest.mark.slow
@pytest.mark.shared
@WAYS
def test_each_person_under_a_swaying_camera_has_one_id(real_bundle, options, tmp_path):
    log = skytile.run(
        real_bundle, SHARED / "faults/video/hover.mp4", tmp_path / "run", classes="Person", **options
    )
    places, frames = defaultdict(list), defaultdict(set)
    for line, warp in zip(log, hover_warps(), strict=True):
        is_seen = ~np.array(line.extra.get("carried", [False] * len(line.boxes)), bool)
        for row, track_id in zip(line.boxes[is_seen], np.array(line.extra["track_id"])[is_seen], strict=True):
            places[track_id].append(warp @ (*(row[:2] + row[2:4]) / 2, 1))
            frames[track_id].add(line.index)
    homes = {each: np.median(own, axis=0) for each, own in places.items()}
    assert len(homes) > 20
    assert all(np.median(np.hypot(*(own - homes[each]).T)) < 3 for each, own in places.items())
    # Two ids at one place are two boxes of the detector's only if they were seen at once.
    assert all(frames[a] & frames[b] for a, b in combinations(homes, 2) if np.hypot(*homes[a] - homes[b]) < 4)


@cache
def hover_warps():
    """From each frame to the first, by OpenCV's ECC, which the tracker does not use."""
    with av.open(SHARED / "faults/video/hover.mp4") as video:
        greys = [frame.to_ndarray(format="gray")[::2, ::2].copy() for frame in video.decode(video=0)]
    warps, until = [np.eye(2, 3, dtype=np.float32)], (cv2.TERM_CRITERIA_COUNT, 25, 0)
    for grey in greys[1:]:
        warps.append(cv2.findTransformECC(grey, greys[0], warps[-1].copy(), cv2.MOTION_AFFINE, until)[1])
    return [warp * (1, 1, 2) for warp in warps]
