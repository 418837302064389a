"""Curves, the threshold for a budget, the confusion matrix, and costs in a ledger."""

import numpy as np
import pytest

import skytile
from skytile_edge.formats.predictions import read_predictions
from skytile_scoring.boxes.alignment import align
from skytile_scoring.boxes.confusion import confusion_matrix
from skytile_scoring.boxes.curves import by_confidence, precision_by_band, precision_by_class
from skytile_scoring.boxes.ledger import read_ledger
from skytile_scoring.labels import read_labels
from tests.scoring.scenes import BOX, HIT, write_coco, write_run

HEADER = "tag,slice,n,found,recall,recall_any_class,device,joules_per_frame,latency_ms\n"


@pytest.fixture(scope="module")
def crowd(tmp_path_factory):
    """Jittered, doubled, misnamed and missing boxes of every size."""
    folder, random, truth, found = tmp_path_factory.mktemp("crowd"), np.random.default_rng(0), {}, {}
    for name in (f"{index}.png" for index in range(30)):
        corner, side = random.uniform(5, 50, (8, 2)) * (3, 1), random.uniform(6, 40, (8, 1))
        boxes, classes = np.hstack([corner, corner + side]), random.integers(2, size=8)
        truth[name] = [[*box, each] for box, each in zip(boxes.tolist(), classes.tolist(), strict=True)]
        seen = random.integers(8, size=10)
        scores, named = random.uniform(0.26, 1, 10).round(3), classes[seen] ^ (random.random(10) < 0.2)
        found[name] = np.column_stack([boxes[seen] + random.normal(0, 1, (10, 4)), scores, named])
    run, labels = write_run(folder, found), write_coco(folder, truth)
    return run, labels, align(read_predictions(run), read_labels(labels))


def test_a_curves_area_is_the_ap_that_score_prints(cli, crowd):
    run, labels, aligned = crowd
    areas = {name: c.mean() for name, c in precision_by_class(aligned.matcher, aligned.classes.names).items()}
    printed = cli("score", run, "--labels", labels).out
    assert f"AP50: person {areas['person']:.3f}, car {areas['car']:.3f}" in printed
    assert np.mean(list(areas.values())) == pytest.approx(skytile.score(run, labels).map50)
    assert 0.1 < areas["car"] < 0.9


def test_a_bands_curve_counts_only_its_own_false_boxes(tmp_path):
    small, stray = [100, 10, 108, 18], [120, 50, 128, 58, 0.95, 0]
    run = write_run(tmp_path, {"a.png": [HIT, [*small, 0.5, 0], stray]})
    labels = read_labels(write_coco(tmp_path, {"a.png": [[*BOX, 0], [*small, 0]]}))
    curves = precision_by_band(align(read_predictions(run), labels).matcher)
    assert {name: curve.mean() for name, curve in curves.items()} == {"size:<12": 0.5, "size:32+": 1}


def test_each_point_against_confidence_is_what_score_gives_there(crowd):
    run, labels, aligned = crowd
    thresholds, recalls, false = by_confidence(aligned)
    for index in (0, 25, 60):
        score = skytile.score(run, labels, conf=thresholds[index])
        assert {name: curve[index] for name, curve in recalls.items()} == {
            n: score.slices[n].recall for n in recalls
        }
        assert false[index] == score.false_positives / 30


@pytest.mark.parametrize("budget", [0, 0.1, 1.5])
def test_a_budgets_threshold_is_the_lowest_that_keeps_to_it(crowd, budget):
    run, labels, _ = crowd
    point = skytile.score(run, labels, false_per_frame=budget).operating_point
    at, below = (skytile.score(run, labels, conf=conf) for conf in (point.conf, point.conf - 0.0002))
    assert point.false_per_frame == at.false_positives / 30 <= budget < below.false_positives / 30
    assert point.recall == at.slices["all"].recall


def test_the_confusion_matrix_accounts_for_every_label_and_box(crowd, tmp_path):
    run, labels, aligned = crowd
    matrix, score = confusion_matrix(aligned.matcher, 2), skytile.score(run, labels)
    assert (matrix[:2].sum(), matrix[:, :2].sum(), matrix.trace()) == (240, 300, score.true_positives)
    run = write_run(tmp_path, {"a.png": [[*BOX, 0.9, 1]], "b.png": [HIT, [*BOX, 0.5, 0]], "c.png": []})
    labels = write_coco(tmp_path, {"a.png": [[*BOX, 0]], "b.png": [[*BOX, 0]], "c.png": [[*BOX, 1]]})
    matcher = align(read_predictions(run), read_labels(labels)).matcher
    assert confusion_matrix(matcher, 2).tolist() == [[1, 1, 0], [0, 0, 1], [1, 0, 0]]


def test_times_are_compared_only_on_one_device(cli, tmp_path):
    arms = {"base": ("Orin", 10), "tiles": ("Orin", 40), "desk": ("a laptop", 5)}
    rows = [
        f"{a}_s{s},size:<12,100,{40 + s},,,{at},0.5,{ms + s}" for a, (at, ms) in arms.items() for s in (0, 2)
    ]
    (tmp_path / "l.csv").write_text(HEADER + "\n".join(rows))
    tiles, desk = skytile.compare_arms(tmp_path / "l.csv", "base")
    assert (tiles.latency_ratio, tiles.cost.joules_per_frame, desk.latency_ratio) == (41 / 11, 0.5, None)
    assert "another device" in cli("compare", tmp_path / "l.csv", "--baseline", "base").out


def test_one_result_under_three_seeds_is_no_evidence(tmp_path):
    rows = [f"{a}_s{s},size:<12,100,{found},,,x,,9" for a, found in (("a", 40), ("b", 60)) for s in (1, 2, 3)]
    (tmp_path / "l.csv").write_text(HEADER + "\n".join(rows))
    assert [(each.seeds, each.verdict) for each in skytile.compare_arms(tmp_path / "l.csv", "a")] == [
        ([1], "underpowered")
    ]
    trained = "".join(f"b_s{seed},{seed},completed\n" for seed in (1, 2, 3))
    (tmp_path / "RUN_STATUS.csv").write_text(f"run,seed,status\n{trained}")
    assert skytile.compare_arms(tmp_path / "l.csv", "a")[0].seeds == [1, 2, 3]


def test_a_ledger_with_costs_takes_a_runs_own_time(toy_bundle, scenes, tmp_path):
    log = skytile.run(toy_bundle, scenes, tmp_path / "run")
    labels = write_coco(tmp_path, {"0.png": [[*BOX, 0]]}, log.info.classes, (192, 144))
    (tmp_path / "l.csv").write_text(HEADER)
    skytile.score(log.folder, labels, ledger=tmp_path / "l.csv", tag="a_s1")
    cost = read_ledger(tmp_path / "l.csv")[0].cost
    assert cost.latency_ms == pytest.approx(np.median([line.ms["total"] for line in log]), abs=0.01)
    assert cost.device.startswith(log.info.device["name"])
