"""A small data set of simulated views, and a tiny model to train on it."""

import shutil

import cv2

from skytile_capture.sim import scene
from skytile_flightcards.camera import FRAME_SIZE
from skytile_flightcards.sticks import LocalPose
from tests.paths import TINY_YOLO
from tests.scoring.scenes import write_files

TINY_MODEL = """
backbone:
  - [-1, 1, Conv, [8, 3, 2]]
  - [-1, 1, Conv, [16, 3, 2]]
  - [-1, 1, Conv, [16, 3, 2]]
  - [-1, 1, Conv, [16, 3, 2]]
head:
  - [[2, 3], 1, Detect, [nc]]
"""


def write_desk(folder):
    """With `data.yaml`, `model.onnx` and `mine.yaml`."""
    files = {
        "data.yaml": f"train: images/train\nval: images/val\ntest: images/test\nnames: {list(scene.CLASSES)}",
        "mine.yaml": TINY_MODEL,
    }
    (width, height), splits = FRAME_SIZE, ("train", "val", "test") * 3
    for index, split in enumerate(splits):
        image, boxes = scene.render(LocalPose(height_cm=100 + 30 * index), scene.line_up(3, 600 + 90 * index))
        files[f"images/{split}/{index}.jpg"] = cv2.imencode(".jpg", image)[1].tobytes()
        files[f"labels/{split}/{index}.txt"] = "".join(
            f"{b.class_id} {(b.x1 + b.x2) / 2 / width} {(b.y1 + b.y2) / 2 / height} {(b.x2 - b.x1) / width} "
            f"{(b.y2 - b.y1) / height}\n"
            for b in boxes
        )
    shutil.copy(TINY_YOLO, write_files(folder, files) / "model.onnx")
    return folder
