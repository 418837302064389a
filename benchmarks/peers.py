"""Times skytile beside its peers, from a frame in memory to merged boxes: 960×720, 2×2 tiles, 1280, FP32.

Every peer gets its fastest fair form: the same four tiles, no extra whole-frame pass, and an ONNX export
at the tile's shape (1280×960) in place of the usual square. All take turns on each frame, in a rotating
order, so that a busy spell of the machine falls on all alike.
"""

import argparse
import shutil
import tempfile
import time
from collections.abc import Callable, Sequence, Sized
from importlib.metadata import version
from pathlib import Path

import cv2
import numpy as np

import skytile
from benchmarks.recipe import recipe
from benchmarks.untrained import untrained_checkpoint
from edge.boxes import Image
from edge.device import describe_device, usable_cores
from edge.sources import sample_frames
from edge.timing import spread
from export.checkpoint import offline_ultralytics

FRAME, TILE, SHARED_PX, INPUT_HW = (960, 720), (552, 414), (144, 108), (960, 1280)
_WARM_UP = 2
_SETTLE_S = 0.25  # lets the last contender's threads stop spinning

Contender = Callable[[Image], Sized]


def contenders(checkpoint: Path, folder: Path) -> dict[str, Contender]:
    yolo = offline_ultralytics().YOLO
    import supervision
    import torch
    from sahi import AutoDetectionModel
    from sahi.predict import get_sliced_prediction

    copy = shutil.copy(checkpoint, folder / "peer.pt")  # Ultralytics exports beside the checkpoint
    onnx = yolo(copy).export(format="onnx", imgsz=INPUT_HW)
    on_torch, on_onnx = yolo(copy), yolo(onnx, task="detect")
    for_sahi = AutoDetectionModel.from_pretrained(
        "ultralytics", model_path=onnx, confidence_threshold=0.25, device="cpu"
    )
    slicer = supervision.InferenceSlicer(
        lambda tile: supervision.Detections.from_ultralytics(
            on_onnx.predict(tile, imgsz=INPUT_HW, verbose=False)[0]
        ),
        slice_wh=TILE,
        overlap_wh=SHARED_PX,
    )

    def published(frame: Image) -> Sized:
        torch.set_num_threads(usable_cores())  # Ultralytics would leave one core idle
        return recipe(on_torch, frame, imgsz=1280)

    def sahi(frame: Image) -> Sized:
        return get_sliced_prediction(
            cv2.cvtColor(frame, cv2.COLOR_BGR2RGB),
            for_sahi,
            slice_width=TILE[0],
            slice_height=TILE[1],
            overlap_width_ratio=SHARED_PX[0] / TILE[0],
            overlap_height_ratio=SHARED_PX[1] / TILE[1],
            perform_standard_pred=False,
            verbose=0,
        ).object_prediction_list

    return {
        "Published recipe (PyTorch)": published,
        "SAHI": sahi,
        "supervision": slicer,
        "Ultralytics ONNX": lambda frame: recipe(on_onnx, frame, imgsz=INPUT_HW),
        "skytile": skytile.load(skytile.export(checkpoint, folder / "bundle", imgsz=1280)),
    }


def race(entrants: dict[str, Contender], frames: Sequence[Image]) -> None:
    names = list(entrants)
    ms: dict[str, list[float]] = {name: [] for name in names}
    boxes = dict.fromkeys(names, 0)
    for turn, frame in enumerate([*[frames[0]] * _WARM_UP, *frames]):
        for name in np.roll(names, turn).tolist():
            time.sleep(_SETTLE_S)
            start = time.perf_counter()
            found = entrants[name](frame)
            if turn >= _WARM_UP:
                ms[name].append((time.perf_counter() - start) * 1000)
                boxes[name] += len(found)
    ours = spread(ms["skytile"])["p50"]
    print("| | p50 ms | p90 ms | max ms | Boxes a frame | skytile is |\n|---|---|---|---|---|---|")
    for name in names:
        took = spread(ms[name])
        ratio = "" if name == "skytile" else f"{took['p50'] / ours:.2f}×"
        times = " | ".join(f"{took[key]:.0f}" for key in ("p50", "p90", "max"))
        print(f"| {name} | {times} | {boxes[name] / len(frames):.1f} | {ratio} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", type=Path, help="a YOLO .pt file")
    parser.add_argument("images", help="frames to time on; they are resized to 960x720")
    parser.add_argument("--frames", type=int, default=20)
    arguments = parser.parse_args()
    frames = [
        np.asarray(cv2.resize(image, FRAME), np.uint8)
        for image in sample_frames(arguments.images, arguments.frames)
    ]
    print(
        describe_device(),
        {name: version(name) for name in ("onnxruntime", "torch", "ultralytics", "sahi", "supervision")},
    )
    for title in (arguments.checkpoint.name, "yolov8n-p2.yaml"):
        with tempfile.TemporaryDirectory() as name:
            folder, checkpoint = Path(name), arguments.checkpoint
            if title.endswith(".yaml"):
                checkpoint = untrained_checkpoint(title, folder / "study.pt", classes=3, imgsz=1280)
            print(f"\n{title}, {len(frames)} frames\n")
            race(contenders(checkpoint, folder), frames)


if __name__ == "__main__":
    main()
