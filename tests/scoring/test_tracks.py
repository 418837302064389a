"""Track labels, and the figures that `score` gives for them."""

import json

import numpy as np
import pytest

import skytile
from skytile_edge.run_boxes import Boxes
from skytile_scoring.boxes.tracks import score_tracks
from skytile_scoring.labels import read_labels
from tests.scoring.scenes import write_files
from tests.tracked import write_log


def crowd(random):
    """Boxes that overlap, and a tracker that misses, invents, breaks and swaps."""
    frame, target = (each.ravel() for each in np.mgrid[:30, :12])
    corner = random.uniform(0, 90, (12, 2))[target] + random.normal(0, 1, (12, 2))[target] * frame[:, None]
    truth = Boxes(frame, np.hstack([corner, corner + 25]), np.ones(360), np.zeros(360, int), target)
    truth = truth[(random.random(360) < 0.9) & (frame != 7)]
    ids = (target + frame // random.integers(8, 40)) % 12 + 12 * (frame > random.integers(0, 60, 12)[target])
    found = Boxes(
        frame,
        np.hstack([corner, corner + 25]) + random.normal(0, 3, (360, 4)),
        np.ones(360),
        np.zeros(360, int),
        ids,
    )
    return found[(random.random(360) < 0.8) & (frame != 11)], truth


@pytest.mark.trackeval
@pytest.mark.parametrize("seed", range(6))
def test_the_figures_equal_trackevals(seed):
    from trackeval import metrics

    from skytile_edge.boxes import iou

    found, truth = crowd(np.random.default_rng(seed))
    data = {
        "similarity_scores": [
            iou(truth.xyxy[truth.frame == n], found.xyxy[found.frame == n]) for n in range(30)
        ],
        "num_timesteps": 30,
    }
    for side, boxes in (("gt", truth), ("tracker", found)):
        distinct, ids = np.unique(boxes.track_id, return_inverse=True)
        data |= {
            f"{side}_ids": [ids[boxes.frame == n] for n in range(30)],
            f"num_{side}_ids": len(distinct),
            f"num_{side}_dets": len(boxes),
        }
    hota, identity, clear = (
        each().eval_sequence(data) for each in (metrics.HOTA, metrics.Identity, metrics.CLEAR)
    )
    ours = score_tracks(found, truth)
    theirs = *(hota[name].mean() for name in ("HOTA", "DetA", "AssA")), identity["IDF1"], clear["IDSW"]
    assert (ours.hota, ours.det_a, ours.ass_a, ours.idf1, ours.id_switches) == pytest.approx(theirs, abs=1e-9)
    assert ours.id_switches > 0


BOXES = [(n, target, 100 * target + 5 * n, 50) for n in range(4) for target in (1, 2)]
"""Each one's frame from 0, its target, and its corner. All are 20 px."""


def lines(form):
    return "".join(form.format(n=n + 1, id=target, x=x, y=y) + "\n" for n, target, x, y in BOXES)


def cvat_track(target):
    boxes = (
        f'<box frame="{n}" xtl="{x}" ytl="{y}" xbr="{x + 20}" ybr="{y + 20}" outside="0"/>'
        for n, each, x, y in BOXES
        if each == target
    )
    return f'<track id="{target}" label="car">{"".join(boxes)}</track>'


COCO = {
    "images": [{"id": n, "file_name": f"clip_f{n:06d}.jpg"} for n in range(4)],
    "annotations": [
        {"image_id": n, "category_id": 1, "bbox": [x, y, 20, 20], "track_id": target}
        for n, target, x, y in BOXES
    ],
    "categories": [{"id": 1, "name": "car"}],
}
LABELS = {
    "MOT17": (
        "seq",
        {
            "seq/gt/gt.txt": lines("{n},{id},{x},{y},20,20,1,1,1.0"),
            "seq/det/det.txt": lines("{n},-1,1,1,9,9,1,-1,-1,-1"),
        },
    ),
    "MOT15": ("a.txt", {"a.txt": lines("{n},{id},{x},{y},20,20,1,-1,-1,-1")}),
    "a spreadsheet's": (
        "a.csv",
        {"a.csv": "\ufeffframe;id;left;top;w;h\n\n" + lines("{n};{id};{x},0;{y};20;20")},
    ),
    "UAVDT": (
        "GT",
        {"GT/clip_gt.txt": lines("{n},{id},{x},{y},20,20,1,1,-1"), "GT/other_gt.txt": "1,1,5,5,9,9,1,1,-1"},
    ),
    "CVAT's MOT": (
        "gt",
        {"gt/gt.txt": lines("{n},{id},{x},{y},20,20,1,2,1.0"), "gt/labels.txt": "person\ncar\n"},
    ),
    "VisDrone": ("annotations", {"annotations/clip.txt": lines("{n},{id},{x},{y},20,20,1,4,0,0")}),
    "CVAT": ("a.xml", {"a.xml": f"<annotations>{cvat_track(1)}{cvat_track(2)}</annotations>"}),
    "COCO": ("a.json", {"a.json": json.dumps(COCO)}),
}


@pytest.fixture
def run(tmp_path):
    """The second target's id changes half way."""
    frames = [[(x, y, x + 20, y + 20, 0.9, 1) for m, _, x, y in BOXES if m == n] for n in range(4)]
    return write_log(tmp_path / "run", frames, ids=[[1, 2], [1, 2], [1, 7], [1, 7]])


@pytest.mark.parametrize("name", LABELS)
def test_each_format_gives_the_same_figures(cli, run, tmp_path, name):
    path, files = LABELS[name]
    write_files(tmp_path / "labels", files)
    tracks = cli("score", run, "--labels", tmp_path / "labels" / path, "--json").json["tracks"]
    figures = {"hota": 0.75**0.5, "det_a": 1, "ass_a": 0.75, "idf1": 0.75, "id_switches": 1}
    assert tracks == pytest.approx(figures | {"objects": 3, "true_objects": 2, "count_error": 1})
    assert "HOTA 0.866" in cli("score", run, "--labels", tmp_path / "labels" / path).out


def test_a_box_on_a_target_that_is_not_to_be_scored_counts_for_nothing(run, tmp_path):
    (tmp_path / "gt.txt").write_text(lines("{n},{id},{x},{y},20,20,{id},1,1").replace(",2,1,1\n", ",0,1,1\n"))
    tracks = skytile.score(run, tmp_path / "gt.txt").tracks
    assert (tracks.hota, tracks.objects, tracks.true_objects) == (1, 1, 1)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("0,1,5,5,9,9,1,1,1", "counts from 1"),
        ("1,1,5,5,9,9,1,1,1", "id 1 comes twice in frame 1"),
        ("2,9,5,5,-9,9", "the box is -9"),
        ("2,9,5", "got 3 numbers"),
    ],
)
def test_a_wrong_line_is_named(cli, run, tmp_path, line, message):
    (tmp_path / "gt.txt").write_text(lines("{n},{id},{x},{y},20,20,1,1,1") + line)
    done = cli("score", run, "--labels", tmp_path / "gt.txt")
    assert (done.code, "gt.txt, line 9" in done.err, message in done.err) == (2, True, True)


@pytest.mark.parametrize("cell", ["n/a", "", "#REF!", "12 px"])
def test_a_bad_cell_in_a_file_of_tracks_is_named_by_its_line(tmp_path, cell):
    (tmp_path / "gt.csv").write_text(f"1,1,10,20,30,40,1,-1,-1,-1\n2,1,{cell},20,30,40,1,-1,-1,-1\n")
    with pytest.raises(skytile.InputError, match="line 2: got"):
        read_labels(tmp_path / "gt.csv")
