"""Frames from a video, and the split."""

import cv2
import numpy as np
import pytest
import yaml

import skytile
from skytile_scoring.labels.metadata import read_assignment, read_manifest
from skytile_study.dataset.low_shot import subsets
from skytile_study.dataset.markers import Markers
from skytile_study.dataset.sampling import choose
from skytile_study.training.images import training_images
from tests.paths import SHARED
from tests.scoring.scenes import LINE, resaved, write_files
from tests.toys import scene
from tests.videos import write_video

FLIGHTS = {"sweep": "sweep", "sweep2": "sweep_b", "=1+1": "=1+1", "orbit": "orbit", "hover": "hover"}


def blurred_at_20(index, size):
    return cv2.blur(scene(index, size), (9, 9)) if index == 20 else scene(index, size)


@pytest.fixture
def dataset(tmp_path):
    """Each flight's first frame is on the ground."""
    files, rows = {"labels/classes.txt": "<script>\n"}, ["image,flight_key,role,tof_cm"]
    for flight, role in FLIGHTS.items():
        for index in range(6):
            name = f"{flight}_f{index:06d}"
            rows.append(f"{name}.jpg,{flight},{role},{150.5 if index else 10}")
            files[f"images/{name}.jpg"] = cv2.imencode(".jpg", scene(index))[1].tobytes()
            files[f"labels/{name}.txt"] = LINE
    return write_files(tmp_path / "data", files | {"frames_manifest.csv": "\n".join(rows)})


def test_frames_that_arrive_in_bursts_are_sampled_evenly():
    taken = np.arange(600) / 30
    gaps = np.diff(choose(np.ceil(taken / 0.25) * 0.25, 3))[2:-2]
    assert set(gaps) <= {9, 10, 11}


def test_a_hole_in_the_video_is_not_filled():
    t = np.concatenate([np.arange(30), np.arange(300, 330)]) / 30
    assert choose(t, 3).tolist() == [0, 10, 20, 29, 30, 40, 50, 59]


@pytest.mark.shared
def test_all_twenty_markers_in_a_real_frame():
    sides = Markers().sides_px(cv2.imread(str(SHARED / "data" / "tello" / "aruco_board_0.jpg")))
    assert len(sides) == 20


def test_a_markers_side_gives_the_scale():
    image = np.full((200, 200), 255, np.uint8)
    words = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_6X6_250)
    draw = getattr(cv2.aruco, "generateImageMarker", None) or cv2.aruco.drawMarker  # before OpenCV 4.7
    image[50:130, 50:130] = draw(words, 3, 80)
    assert Markers().sides_px(image) == pytest.approx([80], abs=0.5)


def test_a_video_gives_named_frames_a_manifest_and_proposals(cli, toy_bundle, tmp_path):
    video, out = write_video(tmp_path / "=1+1.avi", 60, "mjpeg", draw=blurred_at_20), tmp_path / "data"
    assert cli("dataset", "frames", video, "--out", out, "--propose", toy_bundle).code == 0
    rows = read_manifest(out / "frames_manifest.csv")
    assert [row["image"] for row in rows] == [f"=1+1_f{index:06d}.jpg" for index in range(0, 60, 10)]
    assert [row["quality"] for row in rows] == ["ok", "ok", "blurred", "ok", "ok", "ok"]
    assert {row["review_provenance"] for row in rows} == {"model-labelled"}
    assert ",=" not in (out / "frames_manifest.csv").read_text().replace("\n", ",")

    assert cli("run", toy_bundle, out / "images", "--out", tmp_path / "run").code == 0
    assert skytile.score(tmp_path / "run", out / "proposed").slices["all"].recall > 0.5
    assert "--force" in cli("dataset", "frames", video, "--out", out).err
    assert cli("dataset", "frames", video, "--out", out, "--fps", 1, "--force").code == 0
    assert len(read_manifest(out / "frames_manifest.csv")) == len(list((out / "images").iterdir())) == 2


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_sampling_again_keeps_a_frame_that_labels_name(tmp_path, encoding):
    video, out = write_video(tmp_path / "a.avi", 21, "mjpeg"), tmp_path / "data"
    skytile.dataset_frames(video, out)
    (out / "mine.json").write_text('{"images": [{"file_name": "a_f000010.jpg"}]}', encoding)
    skytile.dataset_frames(video, out, fps=1, force=True)
    assert sorted(path.name for path in (out / "images").iterdir()) == ["a_f000000.jpg", "a_f000010.jpg"]


def test_an_onboard_run_gives_its_kept_frames(cli, toy_bundle, tmp_path):
    assert (
        cli(
            "run",
            toy_bundle,
            write_video(tmp_path / "a.avi", 21, "mjpeg"),
            "--out",
            tmp_path / "r",
            "--record",
        ).code
        == 0
    )
    assert cli("dataset", "frames", tmp_path / "r", "--out", tmp_path / "data").code == 0
    rows = read_manifest(tmp_path / "data" / "frames_manifest.csv")
    assert [row["image"] for row in rows] == ["r_f000000.jpg", "r_f000010.jpg", "r_f000020.jpg"]


def test_families_stay_whole_and_the_ground_stays_out_of_training(cli, dataset, tmp_path):
    done = cli("dataset", "split", dataset, "--out", tmp_path / "s", "--test", "sweep2", "--low-shot")
    assert (done.code, "can hardly see it" in done.err) == (0, True)
    rows = read_assignment(tmp_path / "s" / "assignment.csv")
    assert {row["flight"] for row in rows if row["split"] == "test"} == {"sweep", "sweep2"}
    assert {row["split"] for row in rows if row["tof_cm"] == "10"} == {"test"}
    assert len(rows) == len(list((tmp_path / "s" / "images").glob("*/*.jpg"))) == 27
    label = next((tmp_path / "s" / "labels" / "val").iterdir())
    assert np.loadtxt(label) == pytest.approx(np.array(LINE.split(), float))
    assert yaml.safe_load((tmp_path / "s" / "data.yaml").read_text())["names"] == {0: "<script>"}
    assert ",=" not in (tmp_path / "s" / "assignment.csv").read_text()
    assert len((tmp_path / "s" / "train_50.txt").read_text().split()) == 5


def test_the_functions_write_what_the_commands_do(cli, capfd, dataset, tmp_path):
    video = write_video(tmp_path / "a.mp4")
    assert cli("dataset", "frames", video, "--out", tmp_path / "cli" / "frames").code == 0
    assert cli("dataset", "split", dataset, "--out", tmp_path / "cli" / "split").code == 0
    skytile.dataset_frames(video, tmp_path / "api" / "frames")
    skytile.dataset_split(dataset, tmp_path / "api" / "split")
    assert capfd.readouterr() == ("", "")
    for table in ("frames/frames_manifest.csv", "split/assignment.csv"):
        assert (tmp_path / "api" / table).read_text() == (tmp_path / "cli" / table).read_text()


def test_a_spreadsheets_manifest_and_an_assignment_give_the_same_split(cli, dataset, tmp_path):
    assert cli("dataset", "split", dataset, "--out", tmp_path / "a").code == 0
    resaved(dataset / "frames_manifest.csv", dataset)
    assert cli("dataset", "split", dataset, "--out", tmp_path / "b").code == 0
    given = resaved(tmp_path / "a" / "assignment.csv", tmp_path)
    assert cli("dataset", "split", dataset, "--out", tmp_path / "c", "--assignment", given).code == 0
    assert len({(tmp_path / name / "assignment.csv").read_text() for name in "abc"}) == 1


@pytest.mark.parametrize(
    ("options", "cause"),
    [(["--val", "sweep", "--test", "sweep2"], "in both"), (["--val", "swep"], "the families are")],
)
def test_a_wrong_split_writes_nothing(cli, dataset, tmp_path, options, cause):
    done = cli("dataset", "split", dataset, "--out", tmp_path / "s", *options)
    assert (done.code, cause in done.err, (tmp_path / "s").exists()) == (2, True, False)


def test_a_split_cannot_replace_its_source(cli, dataset):
    assert cli("dataset", "split", dataset, "--out", dataset, "--force").code == 2
    assert len(list((dataset / "images").iterdir())) == 30


def test_low_shot_subsets_are_nested_and_fixed():
    names = [f"{index}.png" for index in range(200)]
    chosen = subsets(names)
    assert [len(each) for each in chosen.values()] == [10, 20, 50, 100, 200]
    assert set(chosen[5]) < set(chosen[10]) < set(chosen[25]) < set(chosen[50])
    assert subsets(names[::-1]) == chosen


def test_split_warns_of_what_no_model_could_learn_and_of_what_it_left_out(tmp_path):
    labels = {
        "a_f000000": LINE,
        "a_f000001": LINE,
        "b_f000000": "",
        "c_f000000": LINE.replace("0", "1", 1) * 2,
    }
    sides = {"a": "train", "b": "val", "c": "test"}
    rows = [f"{name}.jpg,{name[0]},{sides[name[0]]},{name[0]}" for name in labels]
    files = {f"labels/{name}.txt": text for name, text in (labels | {"stray": LINE}).items()}
    tables = {"frames_manifest.csv": rows, "given.csv": rows[1:]}
    files |= {name: "\n".join(["image,flight_key,split,family", *lines]) for name, lines in tables.items()}
    data = write_files(tmp_path / "data", files | {"labels/classes.txt": "car\nbus"})
    write_files(tmp_path / "split", {"images/train/mine.jpg": ""})
    warnings = " ".join(
        skytile.dataset_split(data, tmp_path / "split", assignment=data / "given.csv").warnings
    )
    for expected in (
        "The class bus is only in test (2 boxes)",
        "The val side has no boxes in its 1 image",
        "1 labelled image that the manifest does not list: stray.txt",
        "1 labelled image that the assignment does not list: a_f000000.jpg",
        "1 image that this split did not write: images/train/mine.jpg",
    ):
        assert expected in warnings


def test_training_reads_only_what_the_last_split_gave_it(tmp_path):
    names, jpeg = (
        [f"{flight}_f000000" for flight in "abc"],
        cv2.imencode(".jpg", np.zeros((9, 9)))[1].tobytes(),
    )
    files = {f"labels/{name}.txt": LINE for name in names} | {f"images/{name}.jpg": jpeg for name in names}
    manifest = "\n".join(["image,flight_key", *(f"{name}.jpg,{name[0]}" for name in names)])
    data, out = write_files(tmp_path / "data", files | {"frames_manifest.csv": manifest}), tmp_path / "split"
    skytile.dataset_split(data, out, val="b", test="c", low_shot=True)
    (out / "images/train/a_f000000.jpg").unlink()
    mine = {"images/train/a_f000000.jpg": "retouched", "images/val/more/mine.png": "mine"}
    write_files(out, mine)
    skytile.dataset_split(data, out, val="c", test="a", force=True)
    read = {side: training_images(out / "data.yaml", side) for side in ("train", "val")}
    assert read == {"train": [out / "images/train/b_f000000.jpg"], "val": [out / "images/val/c_f000000.jpg"]}
    assert {name: (out / name).read_text() for name in mine} == mine
    assert not list(out.glob("train_*.txt"))
