"""The driver's bookkeeping, and short real runs of both trainers."""

from pathlib import Path

import cv2
import pytest

import skytile
from skytile_edge.formats.spreadsheets import read_sheet
from skytile_edge.libraries import offline_ultralytics
from tests.scoring.scenes import LINE, write_files
from tests.study.plans import TINY_MODEL
from tests.toys import scene

pytestmark = pytest.mark.torch
SHORT = {"weights": None, "imgsz": 64, "batch": 2, "workers": 0, "seeds": [1]}


@pytest.fixture
def data(tmp_path):
    files = {"data.yaml": "train: images/train\nval: images/val\nnames: [car]\n"}
    for name in ("train/a", "train/b", "val/c"):
        files |= {
            f"images/{name}.jpg": cv2.imencode(".jpg", scene())[1].tobytes(),
            f"labels/{name}.txt": LINE,
        }
    return write_files(tmp_path / "data", files) / "data.yaml"


def statuses(folder):
    rows = read_sheet(folder / "RUN_STATUS.csv", "the runs", ("run", "status"))
    return {row["run"]: (row["status"].split(" (")[0], row["epochs_run"]) for row in rows}


@pytest.mark.slow
def test_a_crashed_seed_is_recorded_and_only_it_runs_again(data, tmp_path, monkeypatch):
    from skytile_study.training import with_ultralytics

    started = []

    def train(recipe, folder):
        started.append(recipe.seed)
        if started == [42]:
            raise RuntimeError("out of memory")

    monkeypatch.setattr(with_ultralytics, "train", train)
    first = skytile.train(data, tmp_path, weights=None, study="M4")
    assert ("out of memory" in first["M4_yolov8n_s42"], first["M4_yolov8n_s456"]) == (True, "completed")
    assert statuses(tmp_path)["M4_yolov8n_s42"][0] == "TRUNCATED: crashed"
    assert set(skytile.train(data, tmp_path, weights=None, study="M4").values()) == {"completed"}
    assert started == [42, 123, 456, 42]
    with pytest.raises(skytile.InputError, match="trained with epochs 100"):
        skytile.train(data, tmp_path, weights=None, study="M4", epochs=5)


@pytest.mark.slow
@pytest.mark.parametrize("kept", [None, 9999], ids=["whole", "torn"])
def test_an_interrupted_run_goes_on_from_its_last_epoch(data, tmp_path, monkeypatch, kept):
    offline_ultralytics()
    from ultralytics.engine.trainer import BaseTrainer

    save, saved = BaseTrainer.save_model, []

    def save_then_stop(trainer):
        saved.append(trainer.epoch)
        outcome = save(trainer)
        if saved == [0]:
            trainer.last.write_bytes(trainer.last.read_bytes()[:kept])
            raise KeyboardInterrupt
        return outcome

    monkeypatch.setattr(BaseTrainer, "save_model", save_then_stop)
    with pytest.raises(KeyboardInterrupt):
        skytile.train(data, tmp_path, arm="cbam", epochs=2, **SHORT)
    assert statuses(tmp_path) == {"yolov8n-cbam_s1": ("TRUNCATED: interrupted", "1")}
    skytile.train(data, tmp_path, arm="cbam", epochs=2, **SHORT)
    assert (statuses(tmp_path), saved) == ({"yolov8n-cbam_s1": ("completed", "2")}, [0, 1])


@pytest.mark.slow
def test_faster_rcnn_trains_exports_and_runs_tiled(data, tmp_path):
    assert skytile.train(data, tmp_path, arm="faster-rcnn", epochs=1, **SHORT) == {
        "faster-rcnn_s1": "completed"
    }
    checkpoint = Path(tmp_path, "faster-rcnn_s1", "weights", "best.pt")
    bundle = skytile.export(checkpoint, tmp_path / "b", frame="192x144", imgsz=96)
    parity = bundle.manifest.variants["fp32"].parity
    assert (parity.boxes > 0, parity.agreement >= 0.99) == (True, True)
    detector = skytile.load(bundle, conf=0.01)
    assert (detector.backend.name, set(detector(scene()).labels)) == ("onnxruntime", {"car"})


@pytest.mark.slow
@pytest.mark.parametrize(("name", "top", "width"), [("a", "", 1), ("a", "scale: s", 2), ("yolov8s-a", "", 2)])
def test_a_model_of_ones_own_trains_at_its_scale(data, tmp_path, name, top, width):
    model = tmp_path / f"{name}.yaml"
    model.write_text(f"{top}\nscales: {{n: [1, 1, 99], s: [1, 2, 99]}}\n{TINY_MODEL}")
    assert skytile.train(data, tmp_path, arm=model, epochs=1, **SHORT) == {f"{name}_s1": "completed"}
    trained = offline_ultralytics().YOLO(tmp_path / f"{name}_s1" / "weights" / "best.pt")
    assert trained.model.model[0].conv.out_channels == 8 * width
    model.write_text(TINY_MODEL)
    with pytest.raises(skytile.InputError, match="was trained with model"):
        skytile.train(data, tmp_path, arm=model, epochs=1, **SHORT)
