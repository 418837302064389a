"""A checkpoint runs no code of its own unless the user trusts it."""

import pickle
from pathlib import Path

import pytest

import skytile
from skytile_edge.libraries import library, offline_ultralytics
from skytile_export.models.pickles import safe_checkpoints
from tests.paths import SHARED_PT

pytestmark = pytest.mark.torch


class Call:
    """Makes this call as it is unpickled."""

    def __init__(self, function, *arguments):
        self.call = function, arguments

    def __reduce__(self):
        return self.call


@pytest.mark.parametrize("kind", ["ultralytics", "faster-rcnn", "legacy", "bare"])
def test_code_in_a_checkpoint_runs_only_on_trust(cli, tmp_path, kind):
    marker, path = tmp_path / "marker", tmp_path / "best.pt"
    saved = {"model": Call(Path.touch, marker)}
    if kind == "faster-rcnn":
        saved["of"] = "torchvision.models.detection.faster_rcnn"
    if kind == "bare":
        path.write_bytes(pickle.dumps(saved, 2))
    else:
        library("torch").save(saved, path, _use_new_zipfile_serialization=kind != "legacy")
    done = cli("export", path, "--out", tmp_path / "b")
    assert (done.code, "--trust" in done.err, marker.exists()) == (2, True, False)
    cli("export", path, "--out", tmp_path / "b", "--trust")
    assert marker.exists()


def test_training_runs_no_code_of_its_first_weights(cli, tmp_path):
    marker, data = tmp_path / "marker", tmp_path / "data.yaml"
    library("torch").save({"model": Call(Path.touch, marker)}, tmp_path / "start.pt")
    (tmp_path / "images").mkdir()
    data.write_text("{train: images, val: images, names: [a]}")
    done = cli("train", data, "--out", tmp_path / "runs", "--weights", tmp_path / "start.pt", "--seeds", 1)
    assert (done.code, "--trust" in done.err, marker.exists()) == (2, True, False)


def test_an_architecture_is_not_evaluated(tmp_path):
    offline_ultralytics()
    marker, path, torch = tmp_path / "marker", tmp_path / "best.pt", library("torch")
    config = {"nc": 1, "activation": f"open({str(marker)!r}, 'w').close()", "backbone": [], "head": []}
    torch.save({"model": Call(library("ultralytics.nn.tasks").DetectionModel, config)}, path)
    with pytest.raises(skytile.InputError, match="constructor"):
        skytile.export(path, tmp_path / "b")
    assert not marker.exists()


@pytest.mark.shared
def test_a_trained_checkpoint_needs_no_trust():
    with safe_checkpoints():
        assert "Person" in offline_ultralytics().YOLO(SHARED_PT).names.values()
