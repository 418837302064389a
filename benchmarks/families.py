"""Times oriented and DETR-style detectors beside their peers, on the same 2×2 tiles of 640×512 frames."""

import argparse
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sized
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from benchmarks import table
from benchmarks.contenders import Contender, on_openvino, ours, sahi_slicer, supervision_slicer
from benchmarks.race import race
from skytile_edge.boxes import Image
from skytile_edge.libraries import library, offline_ultralytics, onnxruntime
from skytile_edge.sensors.device import describe_device, usable_cores
from skytile_edge.sizes import format_size
from skytile_edge.sources import sample_frames
from skytile_edge.tiling.plan import grid_windows, input_for
from skytile_export.models.pixels import IMAGENET

_FRAME, _IMGSZ, _CONF = (640, 512), 640, 0.25
_MEAN, _STD = np.array([IMAGENET.mean, IMAGENET.std], np.float32)


def oriented(checkpoint: Path, calibration: Path, folder: Path) -> Iterator[Contender]:
    """*Tiles alone* leaves out the merge, which Ultralytics does not have."""
    library("openvino")  # before Ultralytics would load it with its telemetry
    yolo, supervision = offline_ultralytics().YOLO, library("supervision")
    copy, input_hw = shutil.copy(checkpoint, folder), input_for(_FRAME, (2, 2), 0.15, _IMGSZ, 32)[::-1]
    onnx, openvino = (yolo(copy).export(imgsz=input_hw, format=kind) for kind in ("onnx", "openvino"))
    models = {
        "PyTorch": yolo(copy),
        "onnxruntime": yolo(onnx, task="obb"),
        "openvino": on_openvino(yolo(openvino, task="obb"), "f32", input_hw),
    }

    def predict(model: Any, tile: Image) -> Any:
        library("torch").set_num_threads(usable_cores())  # Ultralytics would leave one core idle
        return model.predict(tile, imgsz=input_hw, conf=_CONF, verbose=False)[0]

    for name, model in models.items():
        yield Contender(
            f"Ultralytics, {name}, tiles alone", "fp32", partial(_each_tile, partial(predict, model))
        )
    read = supervision.Detections.from_ultralytics
    yield Contender(
        "supervision, openvino",
        "fp32",
        supervision_slicer(lambda tile: read(predict(models["openvino"], tile)), _FRAME),
    )
    yield Contender(
        "SAHI, onnxruntime", "fp32", sahi_slicer("ultralytics", _FRAME, model_path=onnx, task="obb")
    )
    yield from ours(
        checkpoint, calibration, folder / "b", frame=format_size(_FRAME), imgsz=_IMGSZ, precision="fp32"
    )


def rf_detr(folder: Path) -> Iterator[Contender]:
    """RF-DETR Nano with random weights, whose cost is a trained one's."""
    model = library("rfdetr").RFDETRNano(pretrain_weights=None, num_classes=3, device="cpu")
    onnx = model.export(output_dir=str(folder), verbose=False)
    session = onnxruntime().InferenceSession(onnx)
    compiled = library("openvino").compile_model(onnx, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})

    def own(tile: Image) -> Any:
        library("torch").set_num_threads(usable_cores())
        return model.predict(cv2.cvtColor(tile, cv2.COLOR_BGR2RGB), threshold=_CONF)

    def by_hand(run: Callable[[dict[str, Any]], Any], tile: Image) -> Any:
        rgb = cv2.resize(tile, (model.model.resolution,) * 2)[:, :, ::-1]
        outputs = run(
            {"input": np.ascontiguousarray(((rgb / np.float32(255) - _MEAN) / _STD).transpose(2, 0, 1)[None])}
        )
        return outputs[0][0][1 / (1 + np.exp(-outputs[1][0].max(axis=1))) > _CONF]

    yield Contender("supervision, rfdetr's PyTorch", "fp32", supervision_slicer(own, _FRAME))
    yield Contender(
        "SAHI, rfdetr's PyTorch",
        "fp32",
        sahi_slicer("roboflow", _FRAME, model=model, category_mapping={str(i): str(i) for i in range(4)}),
    )
    for name, run in (("onnxruntime", partial(session.run, None)), ("openvino", compiled)):
        yield Contender(
            f"Its ONNX file on {name}, tiles alone", "fp32", partial(_each_tile, partial(by_hand, run))
        )
    yield from ours(Path(onnx), None, folder / "b", frame=format_size(_FRAME), precision="fp32")


def _each_tile(detect: Callable[[Image], Any], frame: Image) -> Sized:
    return [detect(frame[y1:y2, x1:x2]) for x1, y1, x2, y2 in grid_windows(_FRAME, (2, 2), 0.15)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", help="frames to time on")
    parser.add_argument("calibration", type=Path, help="a folder of other frames")
    parser.add_argument("checkpoints", type=Path, nargs="*", help="Ultralytics OBB .pt files")
    parser.add_argument("--frames", type=int, default=15)
    arguments = parser.parse_args()
    frames = [
        np.asarray(cv2.resize(image, _FRAME), np.uint8)
        for image in sample_frames(arguments.images, arguments.frames)
    ]
    models: dict[str, Callable[[Path], Iterator[Contender]]] = {
        each.name: partial(oriented, each, arguments.calibration) for each in arguments.checkpoints
    }
    print(describe_device())
    for title, entrants in (models | {"RF-DETR Nano": rf_detr}).items():
        with tempfile.TemporaryDirectory() as folder:
            took = {
                each: np.median(turns.ms)
                for each, turns in race(list(entrants(Path(folder))), frames).items()
            }
        fastest = min(ms for each, ms in took.items() if each.is_peer)
        table.header(title, "p50 ms", "To the fastest peer")
        for each, ms in took.items():
            table.row(each.name, f"{ms:.0f}", "" if each.is_peer else f"{fastest / ms:.2f}×")


if __name__ == "__main__":
    main()
