import errno
import json
import os
import sys

import numpy as np
import onnx
import pytest

import skytile
from skytile_export.rewrite import speedups
from tests import toys


def test_export_prints_its_plan_and_agreement_and_writes_a_bundle(cli, toy_onnx, scenes, tmp_path):
    done = cli(
        "export",
        toy_onnx,
        "--out",
        tmp_path / "b",
        "--frame",
        "192x144",
        "--check",
        scenes,
        "--classes",
        "Car",
    )
    assert done.code == 0
    assert "into a 128x96 input, magnification 1.15x" in done.out
    assert "on 3 frames: 100.0% of" in done.out
    assert sorted(os.listdir(tmp_path / "b")) == [
        ".skytile-bundle",
        "bundle.json",
        "model.fp32-unlimited.onnx",
        "model.onnx",
        "reference.npz",
    ]
    manifest = json.loads((tmp_path / "b" / "bundle.json").read_text())
    assert (manifest["format"], manifest["classes"]) == (1, list(toys.NAMES))
    assert set(skytile.load(tmp_path / "b")(toys.scene()).labels) == {"car"}


def test_the_reference_outputs_are_the_bundles_own(toy_bundle):
    reference = np.load(toy_bundle / "reference.npz")
    rows, _ = skytile.load(toy_bundle).backend.infer(reference["tiles"], np.ones(3, np.float32))
    np.testing.assert_allclose(np.sort(rows[..., 4])[:, ::-1], reference["candidates"][..., 4], atol=1e-5)


def test_shrinking_is_warned_of(cli, toy_onnx, tmp_path):
    assert (
        "magnification is under 1" in cli("export", toy_onnx, "--out", tmp_path / "b", "--tiles", "2x2").err
    )
    assert cli("export", toy_onnx, "--out", tmp_path / "unasked").err == ""


def test_an_earlier_bundle_needs_force_and_other_files_stay(cli, toy_onnx, tmp_path):
    assert cli("export", toy_onnx, "--out", tmp_path).code == 0
    (tmp_path / "notes.txt").write_text("mine")
    again = cli("export", toy_onnx, "--out", tmp_path, "--imgsz", 64)
    assert (again.code, "--force" in again.err) == (2, True)
    assert cli("export", toy_onnx, "--out", tmp_path, "--imgsz", 64, "--force").code == 0
    assert skytile.Bundle.open(tmp_path).manifest.input_size == (64, 64)
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_a_bundle_never_replaces_its_source(cli, tmp_path):
    done = cli("export", toys.toy_yolo(tmp_path / "model.onnx"), "--out", tmp_path, "--force")
    assert (done.code, "its own source" in done.err) == (2, True)


def test_a_failed_check_exits_1_and_leaves_no_bundle(cli, toy_onnx, tmp_path, monkeypatch):
    def swap_no_colours(graph, outputs):
        name = next(node.input[1] for node in graph.needed(outputs) if node.op_type == "Conv")
        graph.constants[name] = graph.constants[name][:, ::-1]

    monkeypatch.setattr(speedups, "add_instead_of_joining", swap_no_colours)
    done = cli("export", toy_onnx, "--out", tmp_path / "b")
    assert (done.code, "does not agree" in done.err, os.listdir(tmp_path)) == (1, True, [])


def test_a_model_that_gives_nan_fails_its_check(cli, tmp_path):
    model = toys.constant_model(
        tmp_path / "a.onnx", np.full((1, 7, 336), np.nan), toys.yolo_metadata(toys.NAMES, (128, 128))
    )
    assert cli("export", model, "--out", tmp_path / "b").code == 1


def test_a_full_disk_leaves_no_bundle(cli, toy_onnx, tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    done = cli("export", toy_onnx, "--out", tmp_path / "b")
    assert (done.code, os.listdir(tmp_path)) == (1, [])
    assert f"{tmp_path / 'b'}: the disk is full" in done.err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--imgsz", 1000], "such as 992"),
        (["--imgsz", 0], "--imgsz is 0"),
        (["--imgsz", 32000], "from 32 to 4096"),
        (["--frame", "960"], "--frame is '960'"),
        (["--overlap", 15], "--overlap is 15"),
        (["--overlap", "nan"], "--overlap is nan"),
        (["--candidates", 0], "--candidates is '0'"),
        (["--classes", "boat"], "person, car, bicycle"),
        (["--precision", "fp64"], "--precision is 'fp64'"),
        (["--check", "nowhere"], "nowhere does not exist"),
    ],
)
def test_an_impossible_setting_gets_one_line(cli, toy_onnx, tmp_path, options, message):
    done = cli("export", toy_onnx, "--out", tmp_path / "b", *options)
    assert (done.code, done.err.count("\n"), os.listdir(tmp_path)) == (2, 1, [])
    assert message in done.err


def quantised(path):
    model = onnx.load(toys.toy_yolo(path))
    model.graph.input[0].type.tensor_type.elem_type = onnx.TensorProto.INT8
    onnx.save(model, path)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda path: None, "does not exist"),
        (lambda path: path.touch(), "not a readable ONNX model"),
        (lambda path: path.write_text("<html>Not found</html>"), "not a readable ONNX model"),
        (lambda path: path.write_bytes(toys.toy_yolo(path).read_bytes()[:9000]), "not a readable ONNX model"),
        (quantised, "not an FP32 or FP16 model"),
        (lambda path: toys.toy_yolo(path, metadata={"task": "classify"}), "task 'classify'"),
        (
            lambda path: toys.constant_model(path, np.zeros((1, 300, 6)), {}),
            "unknown output layout: shape [1, 300, 6]",
        ),
        (
            lambda path: toys.constant_model(path, np.zeros((1, 7, 336)), {}),
            "unknown output layout: shape [1, 7, 336]",
        ),
        (
            lambda path: toys.constant_model(
                path, np.zeros((1, 9, 336)), toys.yolo_metadata("abc", (128, 128))
            ),
            "'classes': 3",
        ),
        (
            lambda path: toys.toy_yolo(path, metadata={}, box_scale=0.9),
            "unknown output layout: shape [1, 7, 336]",
        ),
    ],
)
def test_a_model_that_cannot_be_used_gets_one_line(cli, tmp_path, make, message):
    make(tmp_path / "a.onnx")
    done = cli("export", tmp_path / "a.onnx", "--out", tmp_path / "b")
    assert (done.code, done.err.count("\n"), (tmp_path / "b").exists()) == (2, 1, False)
    assert message in done.err


def test_a_checkpoint_without_torch_gives_the_install_line(cli, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "ultralytics", None)
    (tmp_path / "a.pt").touch()
    done = cli("export", tmp_path / "a.pt", "--out", tmp_path / "b")
    assert (done.code, 'pip install ".[torch]"' in done.err) == (2, True)
