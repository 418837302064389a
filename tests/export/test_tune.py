import cv2
import pytest

import skytile
from skytile_export.tune import search
from skytile_export.tune.frames import split_frames
from skytile_export.tune.record import Trial, front
from skytile_export.tune.space import geometries
from tests.toys import scene


@pytest.fixture(scope="module")
def frames(tmp_path_factory):
    folder = tmp_path_factory.mktemp("frames")
    for index in range(12):
        cv2.imwrite(str(folder / f"{index}.png"), scene(index))
    return folder


def test_the_space_holds_the_studys_grid_and_its_single_large_rival():
    found = {each.name: each.pixels for each in geometries((960, 720))}
    assert found["1x1-2176"] < found["2x2-1280"]
    assert list(found.values()) == sorted(found.values())
    assert max(each.imgsz for each in geometries((3840, 2160))) <= 4096


def test_no_frame_has_two_jobs(tmp_path):
    for index in range(120):
        cv2.imwrite(str(tmp_path / f"{index}.png"), scene(index)[:8, :8])
    names = [
        {frame.name for frame in sample.frames}
        for sample in vars(split_frames(tmp_path, None, None)).values()
    ]
    assert list(map(len, names)) == [40, 60, 20]
    assert len(set.union(*names)) == 120


@pytest.mark.parametrize(
    ("budget", "message"),
    [
        ({}, "Give the budget"),
        ({"budget_ms": 50, "fps": 20}, "Give the budget"),
        ({"budget_ms": 0}, "--budget-ms is 0"),
        ({"fps": float("inf")}, "--fps is inf"),
    ],
)
def test_a_budget_is_one_time_or_one_rate(toy_onnx, frames, tmp_path, budget, message):
    with pytest.raises(skytile.InputError, match=message):
        skytile.tune(toy_onnx, frames, tmp_path / "b", **budget)


def test_the_front_drops_what_is_slower_and_no_better():
    def trial(ms, found):
        counts = dict.fromkeys(("size:<12", "size:12-20", "size:20-32", "all"), (found, 100))
        return Trial.model_construct(p90_ms=ms, counts=counts)

    trials = [trial(30, 50), trial(10, 40), trial(20, 40), trial(40, 45), trial(50, 60)]
    assert [each.p90_ms for each in front(trials)] == [10, 30, 50]


@pytest.mark.slow
@pytest.mark.usefixtures("one_core")
def test_it_resumes_and_its_bundle_runs_on_the_back_end_that_won(toy_onnx, frames, tmp_path, monkeypatch):
    run_trial, measured = search.run_trial, []

    def counted(detector, *arguments):
        measured.append(detector.bundle.folder.name)
        if len(measured) == 5:
            raise KeyboardInterrupt
        return run_trial(detector, *arguments)

    monkeypatch.setattr(search, "run_trial", counted)
    with pytest.raises(KeyboardInterrupt):
        skytile.tune(toy_onnx, frames, tmp_path / "b", budget_ms=1e5)
    result = skytile.tune(toy_onnx, frames, tmp_path / "b", budget_ms=1e5)
    assert measured[0] not in measured[5:-1]
    assert len({(trial.bundle, trial.backend) for trial in result.trials}) == len(result.trials)
    assert (result.labelled, result.held_out_frames) == (False, 6)
    assert result.winner.recall == max(trial.recall for trial in result.trials)
    settings = skytile.load(tmp_path / "b").settings
    assert (settings.backend, settings.tiles) == (result.winner.backend, result.winner.tiles)
    assert not (tmp_path / "b" / search.WORK).exists()


@pytest.mark.report
@pytest.mark.slow
@pytest.mark.usefixtures("one_core")
def test_a_budget_out_of_reach_keeps_its_work_for_a_larger_one(cli, toy_onnx, frames, tmp_path):
    done = cli("tune", toy_onnx, frames, "--out", tmp_path / "b", "--budget-ms", "0.0001")
    assert (done.code, "Nothing fits" in done.err, (tmp_path / "b/bundle.json").exists()) == (1, True, False)
    done = cli("tune", toy_onnx, frames, "--out", tmp_path / "b", "--fps", "0.01")
    assert "Best within 100000 ms" in done.out
    assert cv2.imread(str(tmp_path / "b" / "tuning.png")).std() > 5
    assert "already exists" in cli("tune", toy_onnx, frames, "--out", tmp_path / "b", "--fps", "1").err
