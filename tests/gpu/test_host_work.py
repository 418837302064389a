"""What keeps the CPU out of the GPU's way: frames read in place, replayed launches, the fastest engine."""

import sys
from contextlib import closing

import cv2
import numpy as np
import onnx
import pytest

import skytile
from skytile_capture.sim.scene import climbing_views
from skytile_edge.boxes import class_iou
from skytile_edge.picture import BufferPool, Picture
from skytile_edge.sources import decoded
from skytile_export import engine_race
from tests.paths import TINY_YOLO
from tests.toys import scene
from tests.videos import write_video

pytestmark = pytest.mark.shared


def test_a_video_is_never_converted_or_copied_unless_a_sink_asks(
    trt, cuda, toy_bundle, tmp_path, monkeypatch
):
    video, converted, upright = write_video(tmp_path / "a.mp4", 12), [], decoded.upright

    def counted(frame, *form, **scaling):
        if not scaling:  # the signature's thumbnail is no whole frame
            converted.append(frame)
        return upright(frame, *form, **scaling)

    monkeypatch.setattr(decoded, "upright", counted)
    with skytile.load(toy_bundle) as gpu:
        cuda.calls.clear()
        assert all(len(line.boxes) for line in skytile.run(gpu, video, tmp_path / "run"))
        assert (converted, cuda.calls["upload in place"], cuda.registered) == ([], 12 * 3, {})
        skytile.run(gpu, video, tmp_path / "recorded", record=True)
    assert len(converted) == 12


@pytest.mark.parametrize("can_register", [True, False])
def test_a_pools_memory_is_locked_once_or_else_copied(trt, cuda, toy_bundle, can_register):
    cuda.can_register = can_register
    with skytile.load(toy_bundle) as gpu:
        expected = [gpu(scene(index)).rows.tolist() for index in range(3)]
        cuda.calls.clear()
        with closing(BufferPool()) as pool:
            bgrx = np.empty((144, 192, 4), np.uint8)
            for index, rows in enumerate(expected):
                cv2.cvtColor(scene(index), cv2.COLOR_BGR2BGRA, bgrx)
                assert gpu(Picture.of(bgrx, "bgrx", pool)).rows.tolist() == rows
            assert (cuda.calls["register_host_memory"], len(cuda.registered)) == (1, can_register)
        assert (cuda.calls["upload in place"], cuda.registered) == (3 * can_register, {})


@pytest.mark.parametrize("failing", ["import", "begin", "end", "instantiate"])
def test_launches_are_plain_where_a_graph_cannot_be_captured(trt, cuda, toy_bundle, monkeypatch, failing):
    bindings = sys.modules["cuda.bindings.driver"]
    bindings.failing = failing
    if failing == "import":
        monkeypatch.setitem(sys.modules, "cuda.bindings.driver", None)
    with skytile.load(toy_bundle) as gpu:
        first, *rest = (gpu(scene()).rows.tolist() for _ in range(6))
        assert (rest, len(first) > 0, gpu.backend.is_replaying) == ([first] * 5, True, False)
    assert (cuda.calls["graph"], bindings.graphs) == (0, 0)


def test_zoom_uploads_a_frame_once_and_gives_the_cpus_boxes_in_order(trt, cuda, tmp_path):
    bundle, views = skytile.export(TINY_YOLO, tmp_path / "b", imgsz=640, zoom=True), climbing_views(12)[4::2]
    views.insert(2, np.full_like(views[0], 90))
    cpu = skytile.load(bundle, backend="onnxruntime")
    with skytile.load(bundle) as gpu:
        cuda.uploads.clear()
        results = [found for _, found in skytile.stream(gpu, views)]
    assert [size for size, _ in cuda.uploads if size > 100_000] == [views[0].size] * 5
    for view, found in zip(views, results, strict=True):
        expected = cpu(view)
        assert (class_iou(expected.rows, found.rows) > 0.8).any(axis=1)[expected.score > 0.5].all()
    assert [bool(len(found) and found.zoom.sheets) for found in results] == [True, True, False, True, True]


@pytest.mark.parametrize("slow", [0, 1])
def test_the_fastest_head_on_this_gpu_is_the_one_that_runs(trt, tmp_path, monkeypatch, slow):
    races, time = [], engine_race._time

    def with_a_handicap(bundle, variants, batch):
        races.append(variants)
        return {
            name: ms + 1e6 * (name == variants[slow]) for name, ms in time(bundle, variants, batch).items()
        }

    monkeypatch.setattr(engine_race, "_time", with_a_handicap)
    skytile.export(TINY_YOLO, tmp_path / "b", tiles="1x1", imgsz=640, target="tensorrt")
    winners = {skytile.load(tmp_path / "b").settings.variant for _ in range(2)}
    (rivals,) = races
    assert winners == {rivals[1 - slow]}


@pytest.mark.slow
def test_what_int8_leaves_unquantised_is_fp16(tmp_path):
    for index, view in enumerate(climbing_views(16)):
        cv2.imwrite(str(tmp_path / f"{index}.jpg"), view)
    bundle = skytile.export(
        TINY_YOLO,
        tmp_path / "b",
        tiles="1x1",
        precision="int8",
        calib=tmp_path,
        tolerance=0.1,
        target="tensorrt",
    )
    graph = onnx.shape_inference.infer_shapes(onnx.load_from_string(bundle.model("int8-tensorrt"))).graph
    types = {value.name: value.type.tensor_type.elem_type for value in graph.value_info}
    integers = {node.output[0] for node in graph.node if node.op_type == "DequantizeLinear"}
    layers = [node for node in graph.node if node.op_type == "Conv"]
    rest = [types[node.output[0]] for node in layers if node.input[1] not in integers]
    assert (set(rest), len(rest) < len(layers)) == ({onnx.TensorProto.FLOAT16}, True)
