"""`learn`: what it holds out, what it leaves out of the loss, and that what it writes runs."""

import signal
import subprocess
import sys
import time
from dataclasses import replace
from itertools import count
from unittest import mock

import cv2
import numpy as np
import pytest

import skytile
from benchmarks.planting import holds_centre
from skytile.demo import MODEL
from skytile_capture.recording.run_images import RunImages
from skytile_edge.builtin import THERMAL_FILE
from skytile_edge.pose import Pose
from skytile_edge.run_boxes import Boxes
from skytile_ground.review.reviewer import Reviewer
from skytile_ground.review.reviews import Change
from skytile_ground.saved.folder import CountFolder
from skytile_scoring.boxes.exports import write_coco_labels
from skytile_scoring.labels import read_labels
from skytile_study.learning import chips
from skytile_study.learning.flights import Flight, LabelledFrame
from skytile_study.learning.footage import Footage
from skytile_study.learning.from_labels import labelled_flights
from skytile_study.learning.from_reviews import reviewed_flight, reviewed_flights
from skytile_study.learning.holdout import hold_out
from skytile_study.speck.crops import THERMAL, Batch, CropSampler
from skytile_study.speck.examples import Example
from skytile_study.speck.model_file import read_speck
from tests.paths import TINY_YOLO
from tests.study.plans import write_desk
from tests.swept import ground
from tests.videos import write_video

BOX = np.array([[10.0, 10, 20, 20]])
ORANGE, PURPLE = (30, 120, 240), (170, 40, 150)


def flight(name, frames, **columns):
    """Each column is a function of a frame's index."""
    listed = [
        LabelledFrame(f"{name}{at}", at, (64, 64), BOX, ["a"], **{key: of(at) for key, of in columns.items()})
        for at in range(frames)
    ]
    return Flight(name, listed, lambda names: iter(()))


def indices(side):
    return [frame.index for each in side for frame in each.frames]


def test_whole_flights_are_held_out():
    sides = hold_out([flight("a", 50), flight("b", 15), flight("c", 40)])
    assert ([each.name for each in sides.training], sides.what) == (["a", "c"], "b")
    assert hold_out([flight("set/train", 50), flight("set/x", 10), flight("set/Val", 2)]).what == "set/Val"


@pytest.mark.parametrize("form", ["set/images/{}", "set/{}/images"])
def test_a_data_sets_test_folder_is_not_learnt_from(form):
    sides = hold_out([flight(form.format(name), 20) for name in ("test", "train", "valid")])
    assert [[each.name for each in side] for side in sides[:2]] == [
        [form.format(n)] for n in ("train", "valid")
    ]
    assert form.format("test") in sides.what


def test_one_video_holds_out_a_stretch_that_lies_seconds_from_the_rest():
    training, held_out = map(indices, hold_out([flight("a", 200, t=lambda at: at / 5)])[:2])
    assert (np.diff(held_out) == 1).all() and len(training) > 140
    assert np.abs(np.subtract.outer(training, held_out)).min() > 10


def test_a_survey_holds_out_an_area_and_not_a_lane():
    def place(at):
        return (at % 20 if at // 20 % 2 else 19 - at % 20) * 20.0, at // 20 * 20.0

    def pose(at):
        return Pose(lat=place(at)[0] / 111_000, lon=place(at)[1] / 111_000, height_m=50)

    sides = hold_out([flight("a", 120, pose=pose)])
    training, held_out = (np.array(list(map(place, indices(side)))) for side in sides[:2])
    assert np.linalg.norm(training[:, None] - held_out, axis=2).min() > 49 and len(training) > 70


def test_an_object_is_on_one_side_alone():
    sides = hold_out([flight("a", 60, objects=lambda at: frozenset([at % 30]))])
    assert {at % 30 for at in indices(sides.training)}.isdisjoint(at % 30 for at in indices(sides.held_out))
    with pytest.raises(skytile.InputError, match="all the targets are in one place"):
        hold_out([flight("a", 60, objects=lambda at: frozenset([1]))])


def test_boxes_stay_on_their_targets_through_every_augmentation():
    image = np.full((200, 300), 100, np.uint8)
    image[60:90, 120:136] = 160
    example = Example(image, np.array([[120.0, 60, 136, 90]]), np.zeros(1, int))
    sampler = CropSampler([example], replace(THERMAL, inverted=0, strong=0.5), 0)
    with mock.patch.object(sampler, "_retaken", lambda crop: crop):
        batch = sampler.batch(30)
    assert len(batch.targets) > 40
    for canvas, (x1, y1, x2, y2) in zip(
        batch.targets.frame, batch.targets.xyxy.round().astype(int), strict=True
    ):
        assert (batch.images[canvas, y1:y2, x1:x2] > 130).mean() > 0.75


def test_large_frames_keep_their_targets_when_memory_is_short(monkeypatch):
    monkeypatch.setattr(chips, "TRAINING_PX", 4_000_000)
    frames = [LabelledFrame(str(at), at, (4000, 3000), BOX + 1000, ["a"]) for at in range(4)]
    large = Flight("a", frames, lambda names: ((name, np.zeros((3000, 4000, 3), np.uint8)) for name in names))
    examples = chips.training_examples([large], ["a"], 1.0, False)
    assert sum(each.image[..., 0].size for each in examples) <= 4_000_000
    assert sum(len(each.xyxy) for each in examples) == 4 < len(examples)


def scene(seed):
    """Orange targets, and purple litter. Returns the picture and both kinds of box."""
    random = np.random.default_rng(seed)
    y, x = random.integers(1700, size=2)
    image = (ground()[y : y + 192, x : x + 256] * (0.4, 0.9, 0.6)).astype(np.uint8)
    places = np.array([(32 + 64 * (at % 4), 32 + 64 * (at // 4)) for at in random.permutation(12)[:6]])
    places += random.integers(-15, 15, places.shape)
    for at, place in enumerate(places.tolist()):
        cv2.circle(image, place, 6, ORANGE if at < 3 else PURPLE, -1)
    boxes = np.hstack([places - 6, places + 7]).astype(float)
    return image, boxes[:3], boxes[3:]


def write_scenes(folder, seeds):
    folder.mkdir()
    for seed in seeds:
        cv2.imwrite(str(folder / f"{seed:03}.png"), scene(seed)[0])
    rows = [(f"{seed:03}.png", [[*box, 1, 0] for box in scene(seed)[1]]) for seed in seeds]
    write_coco_labels(folder.with_suffix(".json"), rows, (256, 192), ["jacket"])
    return folder


def review(log, verdict_of):
    count = CountFolder(log).current(RunImages.of(log, None))
    reviewer = Reviewer(log.folder, count)
    for each in count.objects:
        if verdict := verdict_of(each):
            name = "jacket" if verdict == "accepted" else None
            reviewer.change([count.views[each.id]], Change(verdict=verdict, class_name=name))


def is_jacket(found):
    return holds_centre(scene(int(found.frame[:3]))[1], np.array([found.box])).any()


def test_reviews_become_targets_negatives_and_what_is_left_out(tmp_path):
    log = skytile.run("builtin:colour", write_scenes(tmp_path / "a", range(3)), tmp_path / "run", conf=0.4)
    with pytest.raises(skytile.InputError, match="has been reviewed"):
        reviewed_flight(log.folder)
    verdicts = {"000.png": ("rejected", "accepted"), "001.png": ("rejected", None), "002.png": (None, None)}
    review(log, lambda each: verdicts[each.frame][int(is_jacket(each))])
    first, second = reviewed_flight(log.folder).frames
    assert (first.classes, len(first.rejected), len(first.ignored)) == (["jacket"] * 3, 3, 0)
    assert (len(second.xyxy), len(second.rejected)) == (0, 3)
    assert holds_centre(scene(1)[1], second.ignored).any(axis=1).all()
    (tmp_path / "a").rename(tmp_path / "moved")
    with pytest.raises(skytile.InputError, match="needs the pictures"):
        reviewed_flight(log.folder)


def test_two_runs_of_the_same_pictures_are_one_flight_with_the_targets_of_both(tmp_path):
    photos, others = write_scenes(tmp_path / "a", range(2)), write_scenes(tmp_path / "b", range(5, 7))
    logs = [
        skytile.run("builtin:colour", source, tmp_path / name, conf=0.4)
        for name, source in {"one": photos, "other": others, "two": photos}.items()
    ]
    review(logs[0], lambda each: "accepted" if is_jacket(each) and each.frame == "000.png" else None)
    for log in logs[1:]:
        review(log, lambda each: "accepted" if is_jacket(each) else "rejected")
    both, other = reviewed_flights([log.folder for log in logs])
    assert [(len(each.xyxy), len(each.rejected)) for each in both.frames] == [(3, 3)] * 2
    assert not holds_centre(scene(1)[1], both.frames[1].ignored).any()
    assert (both.name, other.name) == ("one", "other")


def test_the_labels_of_a_video_find_their_frames(tmp_path):
    write_video(tmp_path / "clip.mp4", 6)
    (tmp_path / "gt.txt").write_text("".join(f"{n},1,{n},2,10,12,1,1,1\n" for n in (2, 3, 5)))
    footage = Footage(tmp_path / "clip.mp4")
    (labelled,) = labelled_flights(footage, read_labels(tmp_path / "gt.txt"))
    assert [frame.index for frame in labelled.frames if len(frame.xyxy)] == [1, 2, 4]
    assert len(list(labelled.pictures([labelled.frames[1].name]))) == 1


def test_without_torch_it_names_an_extra_that_has_no_agpl_package(cli, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "torch", None)
    assert (
        '".[learn]"'
        in cli("learn", tmp_path, "--teacher", "builtin:colour", "--out", tmp_path / "a.onnx").err
    )


@pytest.mark.learn
@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "with --labels or --teacher"),
        (["--labels", "a.json", "--teacher", "builtin:colour"], "not both"),
        (["--labels", "a.json", "--classes", "boat"], "the frames' targets are: jacket"),
        (["--labels", "a.json", "--weights", TINY_YOLO], "is not a speck network"),
        (["--labels", "a.json", "--device", "abacus"], "torch cannot use"),
        (["--labels", "a.json", "--out", "a.json"], "ends in .onnx"),
        (["--labels", "a.json", "--out", "mine.onnx"], "already exists"),
        (["--labels", "a.json"], "can be held out"),
        (["--teacher", "builtin:warm"], "ordinary colour photo"),
    ],
)
def test_mistakes_are_named_before_any_training(cli, tmp_path, monkeypatch, words, message):
    monkeypatch.chdir(write_scenes(tmp_path / "a", range(2)).parent)
    (tmp_path / "mine.onnx").write_text("mine")
    done = cli("learn", "a", "--out", "new.onnx", *words)
    assert (done.code, message in done.err) == (2, True), done.err
    assert (tmp_path / "mine.onnx").read_text() == "mine" and not (tmp_path / "new.onnx").exists()


@pytest.mark.learn
def test_what_is_not_known_has_no_gradient():
    import torch

    from skytile_study.speck.loss import loss_of

    known = np.ones((1, 16, 16), bool)
    known[0, 8:] = False
    logits, sides = torch.zeros(1, 1, 16, 16, requires_grad=True), torch.zeros(1, 4, 16, 16)
    targets = Boxes(np.zeros(1, int), BOX, np.ones(1), np.zeros(1, int))
    loss_of(logits, sides, Batch(None, targets, known)).backward()
    assert not logits.grad[0, 0, 8:].any() and (logits.grad[0, 0, :8, 8:] > 0).all()


@pytest.mark.learn
def test_torch_starts_from_a_file_and_gives_the_files_own_boxes():
    from skytile_capture.sim.scene import climbing_views
    from skytile_study.speck.trainer import Trainer

    model, view = read_speck(MODEL), climbing_views(4)[1][:704]
    with mock.patch("skytile_study.speck.trainer._has_bf16", lambda device: False):
        trainer = Trainer([Example(view, BOX, np.zeros(1, int))], 3, THERMAL, model.weights, "cpu")
    with skytile.load(MODEL, frame="960x704") as detector:
        expected = detector(view)
    assert len(expected) and np.allclose(
        trainer.detect(view, model.threshold)[:, :4], expected.xyxy, atol=0.05
    )
    for name, (kernel, bias) in trainer.network.folded().items():
        assert np.allclose(kernel, model.weights[name][0], atol=1e-4)
        assert np.allclose(bias, model.weights[name][1], atol=1e-3)


@pytest.mark.learn
@pytest.mark.parametrize(("size_px", "scale"), [(3, 2), (11, 1), (19, 1), (30, 0.5), (500, 0.125)])
def test_the_scale_follows_the_smallest_targets(size_px, scale):
    from skytile_study.learning.course import scale_for

    assert scale_for(np.array([size_px] * 5 + [600] * 5)) == scale


@pytest.fixture
def steady_clock():
    """A step takes a fifth of a second on any machine, so a test's minutes are a number of steps."""
    from skytile_study.speck.trainer import Trainer

    steps, step, now = count(1), Trainer.step, [0.0]

    def timed(trainer, progress):
        now[0] = next(steps) / 5
        return step(trainer, progress)

    clock = mock.Mock(monotonic=lambda: now[0])
    with (
        mock.patch.object(Trainer, "step", timed),
        mock.patch("skytile_study.speck.fitting.time", clock),
        mock.patch("skytile.learning.time", clock),
    ):
        yield


@pytest.mark.slow
@pytest.mark.learn
@pytest.mark.usefixtures("steady_clock")
def test_run_review_learn_and_run_again_with_fewer_false_finds(cli, tmp_path):
    seen, unseen = (
        write_scenes(tmp_path / "seen", range(24)),
        write_scenes(tmp_path / "unseen", range(50, 60)),
    )
    log = skytile.run("builtin:colour", seen, tmp_path / "run")
    # A third of the finds get no verdict. Were they taught as background, jackets would be lost.
    review(log, lambda each: each.id % 3 and ("accepted" if is_jacket(each) else "rejected"))
    done = cli("learn", log.folder, "--out", tmp_path / "mine.onnx", "--minutes", 0.7)
    assert done.code == 0 and "Learnt jacket from" in done.out and "ms a frame" in done.out, done.err

    def true_and_false(model, name):
        marks = list(map(is_jacket, skytile.objects(skytile.run(model, unseen, tmp_path / name))))
        return sum(marks), len(marks) - sum(marks)

    true, false = true_and_false("builtin:colour", "before")
    assert true == 30 <= false
    true, false = true_and_false(tmp_path / "mine.onnx", "after")
    assert 28 <= true <= 31 and false <= 2


@pytest.mark.slow
@pytest.mark.learn
@pytest.mark.usefixtures("steady_clock")
def test_a_student_carries_its_teachers_licence_and_can_be_taught_on(cli, tmp_path):
    frames = write_scenes(tmp_path / "frames", range(20))
    teacher = skytile.load("builtin:colour")
    teacher.licence = "AGPL-3.0"
    taught = skytile.learn(frames, tmp_path / "a.onnx", teacher=teacher, minutes=0.6)
    assert (taught.classes, taught.licence) == (["unusual colour"], "AGPL-3.0")
    assert min(taught.recall, taught.precision) > 0.85 and taught.teacher_ms and taught.ms
    words = "--labels", tmp_path / "frames.json", "--weights", taught.path, "--minutes", 0.4, "--json"
    again = cli("learn", frames, "--out", tmp_path / "b.onnx", *words).json
    assert (again["classes"], again["teacher_ms"]) == (["jacket"], None) and again["recall"] > 0.85
    assert skytile.export(tmp_path / "b.onnx", tmp_path / "bundle").manifest.source.licence == "AGPL-3.0"


@pytest.mark.slow
@pytest.mark.learn
def test_stopped_it_keeps_its_best_so_far_and_loads_no_agpl_package(tmp_path):
    frames, out = write_scenes(tmp_path / "frames", range(20)), tmp_path / "a.onnx"
    for path in frames.iterdir():
        cv2.imwrite(str(path), cv2.imread(str(path))[..., 2])
    program = "import sys; sys.modules['ultralytics'] = None; from skytile.cli import main; main()"
    words = ["learn", frames, "--labels", tmp_path / "frames.json", "--out", out, "--minutes", "30"]
    with subprocess.Popen(
        [sys.executable, "-c", program, *words], stderr=subprocess.PIPE, text=True
    ) as child:
        while not out.exists() and child.poll() is None:
            time.sleep(0.2)
        child.send_signal(signal.SIGTERM)
        assert "is the best so far" in child.communicate(timeout=120)[1] and child.returncode == 130
    model = read_speck(out)
    assert model.is_thermal and model.licence == read_speck(THERMAL_FILE).licence
    image, jackets, _ = scene(99)
    assert holds_centre(jackets, skytile.load(out, frame="256x192")(image[..., 2]).xyxy).any(axis=1).all()


@pytest.mark.slow
@pytest.mark.learn
def test_speck_and_the_built_in_detectors_are_arms_of_a_study(cli, tmp_path):
    plan = write_desk(tmp_path) / "plan.yaml"
    plan.write_text(
        "data: data.yaml\nseeds: [1]\nbaseline: speck\narms:\n"
        "  speck: {recipe: speck, train: {epochs: 2, weights: demo.onnx}}\n"
        "  spots: {weights: 'builtin:colour', score: {map: ['unusual colour="
        + read_speck(MODEL).classes[0]
        + "']}}\n"
    )
    (tmp_path / "demo.onnx").write_bytes(MODEL.read_bytes())
    done = cli("study", plan, "--out", tmp_path / "study")
    assert done.code == 0 and "spots" in done.out, done.err
    (results,) = tmp_path.glob("study/**/speck_s1/results.csv")
    assert len(results.read_text().splitlines()) == 3 and (results.parent / "weights/best.onnx").is_file()


@pytest.mark.slow
@pytest.mark.learn
def test_the_arm_goes_on_after_a_stop(cli, tmp_path):
    from skytile_study.learning.course import Course

    words = "train", write_desk(tmp_path) / "data.yaml", "--arm", "speck", "--out", tmp_path / "runs"
    words += "--seeds", 1, "--epochs", 2
    check, calls = Course.check, count()

    def stopping(*given):
        if next(calls) == 1:
            raise KeyboardInterrupt
        return check(*given)

    with mock.patch.object(Course, "check", stopping):
        assert cli(*words).code
        done = cli(*words)
    assert (done.code, "Epoch 1" in done.out, "weights/best.onnx" in done.out) == (0, False, True), done.err
