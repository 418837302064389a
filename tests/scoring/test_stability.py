import json
import shutil
from collections import defaultdict

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import skytile
from skytile_scoring.stability.fusion import Points, fuse
from skytile_study.dataset.simulated_scene import write_scene


@pytest.fixture
def wall(tmp_path):
    """One voxel, 5 m ahead, which is labelled 1 and then 2."""
    (tmp_path / "masks").mkdir()
    np.savetxt(tmp_path / "camera-intrinsics.txt", [[1000, 0, 2], [0, 1000, 2], [0, 0, 1]])
    pose = np.eye(4)
    pose[:3, 3] = 0.1
    for label in (1, 2):
        cv2.imwrite(str(tmp_path / "masks" / f"{label}.png"), np.full((4, 4), label, np.uint8))
        cv2.imwrite(str(tmp_path / f"{label}.depth.png"), np.full((4, 4), 5000, np.uint16))
        np.savetxt(tmp_path / f"{label}.pose.txt", pose)
    return tmp_path


@pytest.fixture(scope="module")
def village(tmp_path_factory):
    write_scene(folder := tmp_path_factory.mktemp("village"), False, lambda: None)
    return folder


def plain_loop(frames, classes):
    def bits(p):
        return -sum(x * np.log2(x) for x in p if x > 0)

    seen = defaultdict(lambda: defaultdict(lambda: np.zeros(classes)))
    for t, frame in enumerate(frames):
        for point, label in zip(frame.xyz, frame.labels, strict=True):
            seen[tuple(np.floor(point / 0.2).astype(int))][t][label] += 1
    for cell, votes in sorted(seen.items()):
        evidence = [each / each.sum() for each in votes.values()]
        p = [np.mean(evidence[: t + 1], axis=0) for t in range(len(evidence))]
        steps = [bits((p[t - 1] + p[t]) / 2) - (bits(p[t - 1]) + bits(p[t])) / 2 for t in range(1, len(p))]
        yield [
            *cell,
            len(p),
            p[-1].max(),
            np.mean(steps) if steps else np.nan,
            bits(p[-1]) / np.log2(classes),
        ]


def test_the_worked_example(cli, wall):
    got = cli("stability", wall / "masks", "--scene", wall, "--json").json
    figures = [got[key] for key in ("voxels", "op", "vss", "sbd", "entropy", "flicker")]
    assert figures == pytest.approx([1, 2, 0.5, 0.31128, 1 / 3, 100], abs=1e-5)
    assert [row["voxels"] for row in got["by_persistence"].values()] == [0, 1, 0, 0]


@settings(max_examples=30)
@given(st.integers(0, 10_000), st.lists(st.integers(0, 40), max_size=6), st.booleans())
def test_fusion_equals_a_plain_loop(seed, counts, soft):
    random, frames = np.random.default_rng(seed), []
    for count in (5, *counts):
        labels = random.integers(1, 5, count)
        frames.append(
            Points(random.uniform(-0.3, 0.3, (count, 3)), labels, np.eye(5)[labels] if soft else None)
        )
    voxels = fuse(frames, 0.2, 8)
    ours = np.column_stack([voxels.cell, voxels.op, voxels.vss, voxels.sbd, voxels.entropy])
    np.testing.assert_allclose(ours, list(plain_loop(frames, 8)), atol=1e-5)


def test_soft_scores_stand_in_for_masks(wall):
    for name in "12":
        (wall / "masks" / f"{name}.png").unlink()
        np.save(wall / "masks" / f"{name}.npy", np.tile([0, 0.75, 0.25], (4, 4, 1)))
    figures = skytile.stability(wall / "masks", wall).figures
    assert (figures["vss"], figures["sbd"]) == pytest.approx((0.75, 0), abs=1e-6)


@pytest.mark.slow
def test_true_masks_hold_still_and_depth_noise_flatters_them(cli, village, tmp_path):
    shutil.copytree(village / "masks", tmp_path / "noisy")
    for index, path in enumerate(sorted((tmp_path / "noisy").glob("*.png"))):
        mask = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
        cv2.imwrite(str(path), np.where(mask > 0, (mask + (index % 3 == 0) - 1) % 4 + 1, 0).astype(np.uint8))
    options = ["--scene", village, "--against", village / "masks", "--out", tmp_path, "--sweep"]
    noisy = cli("stability", tmp_path / "noisy", *options, "--json").json
    true = noisy["against"]
    assert (true["vss"] > 0.98, true["op"] > 3, noisy["op"]) == (True, True, true["op"])
    assert noisy["recurrent"]["vss"] < 0.8 < 0.98 < true["recurrent"]["vss"]
    deepest = [row for row in noisy["sweep"] if row["what"] == "depth_noise"][-1]
    assert (deepest["op"] < noisy["op"], deepest["vss"] > noisy["vss"]) == (True, True)
    header, _, body = (tmp_path / "voxels.ply").read_bytes().partition(b"end_header\n")
    assert (f"vertex {noisy['voxels']}\n".encode() in header, len(body)) == (True, 44 * noisy["voxels"])
    assert cv2.imread(str(tmp_path / "voxels.png")).std() > 0


def test_several_scenes_are_averaged_and_vss_never_stands_alone(cli, wall, tmp_path_factory):
    still = shutil.copytree(wall, tmp_path_factory.mktemp("other") / "still")
    shutil.copy(still / "masks" / "1.png", still / "masks" / "2.png")
    command = ["stability", wall / "masks", still / "masks", "--scene", wall, "--scene", still]
    assert cli(*command, "--json").json["vss"] == 0.75
    lines = [line for line in cli(*command, "--sweep").out.splitlines() if "VSS" in line]
    assert lines
    assert all("OP" in line for line in lines)


@pytest.mark.report
def test_both_results_are_in_the_report(cli, wall):
    results = {
        "stability.json": cli("stability", wall / "masks", "--scene", wall, "--json").json,
        "iou.json": cli("score", wall / "masks", "--labels", wall / "masks", "--json").json,
    }
    for name, content in results.items():
        (wall / name).write_text(json.dumps(content))
    titles = skytile.report([wall / name for name in results], wall / "r.html")
    assert titles == ["Segmentation: iou.json", "Temporal stability: stability.json"]


@pytest.mark.parametrize(
    ("name", "spoil"),
    [
        ("2.pose.txt", lambda path: path.unlink()),
        ("2.pose.txt", lambda path: np.savetxt(path, np.diag([1.02, 1, 1, 1]))),
        ("2.pose.txt", lambda path: np.savetxt(path, np.diag([-1, 1, 1, 1]))),
        ("2.pose.txt", lambda path: np.savetxt(path, np.full((4, 4), np.nan))),
        ("2.depth.png", lambda path: cv2.imwrite(str(path), np.ones((4, 9), np.uint16))),
        ("2.depth.png", lambda path: cv2.imwrite(str(path), np.ones((4, 4), np.uint8))),
        ("camera-intrinsics.txt", lambda path: path.write_text("1 2 3")),
    ],
)
def test_a_wrong_file_is_named(cli, wall, name, spoil):
    spoil(wall / name)
    done = cli("stability", wall / "masks", "--scene", wall)
    assert (done.code, name in done.err) == (2, True)


def test_an_empty_scene_is_named(cli, wall):
    done = cli("stability", wall / "masks", "--scene", wall, "--far-m", 2)
    assert (done.code, f"{wall} is empty" in done.err) == (2, True)


def test_a_depth_map_at_half_the_size_and_a_typed_pose_change_nothing(wall):
    expected = skytile.stability(wall / "masks", wall).figures
    cv2.imwrite(str(wall / "2.depth.png"), np.full((2, 2), 5000, np.uint16))
    (wall / "2.pose.txt").write_text("\ufeffPose\n1;0;0;0,1\n0;1;0;0,1\n\n0;0;1;0,1\n0;0;0;1\n")
    assert skytile.stability(wall / "masks", wall).figures == expected
