"""Trains the demo's detector on the simulator's scenes, and writes skytile/demo_detector.onnx.

    python scripts/train_demo_detector.py        (needs torch; about ten minutes on one core)

The network is our own, shaped like a small YOLO so that `skytile export` gives it a sparse head. It learns
at every magnification from 0.6 to 1.3, so that neither the whole frame nor the tiles are favoured, and on
other ground than the simulator flies over.
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional

from skytile_capture.sim.scene import CLASSES, render, strip, vehicle
from skytile_edge.boxes import Floats, Image
from skytile_export.models.pixels import UNIT
from skytile_flightcards.occluder import Occluder
from skytile_flightcards.sticks import LocalPose

STRIDE, CROP_PX, INPUT_HW = 8, 128, (480, 640)
OUTPUT = Path(__file__).parent.parent / "skytile" / "demo_detector.onnx"


def layer(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.SiLU(),
    )


class Network(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(
            layer(3, 16, stride=2), layer(16, 32, stride=2), layer(32, 32, stride=2), layer(32, 32)
        )
        self.coarse = nn.Sequential(
            layer(32, 48, stride=2), layer(48, 48), layer(48, 48), nn.Upsample(scale_factor=2)
        )
        self.join = layer(80, 32, 1)
        self.boxes = nn.Sequential(layer(32, 32), layer(32, 32), nn.Conv2d(32, 4, 1))
        self.classes = nn.Sequential(layer(32, 32), nn.Conv2d(32, len(CLASSES), 1))
        nn.init.constant_(self.boxes[-1].bias, 1.0)
        nn.init.constant_(self.classes[-1].bias, -4.0)

    def cells(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each cell's centre (2 × N), box (B × 4 × N) and class logits (B × classes × N)."""
        fine = self.fine(images)
        features = self.join(torch.cat([self.coarse(fine), fine], 1))
        rows, columns = np.mgrid[: int(features.shape[2]), : int(features.shape[3])]
        centres = torch.tensor(
            (np.stack([columns.ravel(), rows.ravel()]) + 0.5) * STRIDE, dtype=torch.float32
        )
        sides = self.boxes(features).flatten(2) * STRIDE
        return (
            centres,
            torch.cat([centres - sides[:, :2], centres + sides[:, 2:]], 1),
            self.classes(features).flatten(2),
        )

    def forward(self, images: Tensor) -> Tensor:
        _, xyxy, logits = self.cells(images)
        return torch.cat([(xyxy[:, :2] + xyxy[:, 2:]) / 2, xyxy[:, 2:] - xyxy[:, :2], logits.sigmoid()], 1)


def random_view(random: np.random.Generator) -> tuple[Image, Floats]:
    height = random.uniform(60, 620)
    x_cm, y_cm = random.uniform(0, 3000, 2)
    pose = LocalPose(0, x_cm, y_cm, height, random.uniform(0, 360))
    solids = []
    for _ in range(8):
        distance = height * random.uniform(1.6, 4)
        spot = pose.moved(0, distance, distance * random.uniform(-0.5, 0.5))
        solids.append(vehicle(int(random.integers(3)), spot.x_cm, spot.y_cm, random.uniform(0, 360)))
    card = strip(Occluder(percent=random.uniform(25, 75)), solids[0].x_cm)
    solids.append(replace(card, y_cm=solids[0].y_cm))
    image, boxes = render(pose, tuple(solids), ground_seed=int(random.integers(1, 8)))
    squeezed = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(50, 95))])[1]
    return np.asarray(cv2.imdecode(squeezed, cv2.IMREAD_COLOR)), np.array([box[:5] for box in boxes]).reshape(
        -1, 5
    )


def random_crop(random: np.random.Generator, image: Image, boxes: Floats) -> tuple[Image, Floats]:
    side = round(CROP_PX / random.uniform(0.6, 1.3))
    corner = random.uniform((0, 0), (960 - side, 720 - side))
    if len(boxes) and random.random() < 0.75:
        box = boxes[random.integers(len(boxes))]
        corner = (box[:2] + box[2:4]) / 2 - random.uniform(0, side, 2)
    x, y = corner.clip(0, (960 - side, 720 - side)).astype(int)
    crop = cv2.resize(image[y : y + side, x : x + side], (CROP_PX, CROP_PX))
    inside = np.column_stack([((boxes[:, :4] - (x, y, x, y)) * CROP_PX / side).clip(0, CROP_PX), boxes[:, 4]])
    return np.asarray(crop), inside[(inside[:, 2:4] - inside[:, :2]).min(axis=1) >= 1.5]


def loss_of(network: Network, crops: list[tuple[Image, Floats]]) -> Tensor:
    """The cells around a box's middle must give its outline, and score it by how well they did."""
    images = torch.from_numpy(np.concatenate([UNIT(image) for image, _ in crops]))
    centres, xyxy, logits = network.cells(images.contiguous(memory_format=torch.channels_last))
    owned = [
        (index, cell, *box)
        for index, (_, boxes) in enumerate(crops)
        for box in boxes
        for cell in np.flatnonzero(
            (np.abs(centres.numpy().T - (box[:2] + box[2:4]) / 2) <= 0.8 * STRIDE).all(axis=1)
        )
    ]
    table = torch.tensor(owned, dtype=torch.float32)
    image, cell, truth, class_id = table[:, 0].long(), table[:, 1].long(), table[:, 2:6], table[:, 6].long()
    guess, size = xyxy[image, :, cell], truth[:, 2:] - truth[:, :2]
    shared = (guess[:, 2:].minimum(truth[:, 2:]) - guess[:, :2].maximum(truth[:, :2])).clamp(min=0).prod(1)
    iou = shared / (size.prod(1) + (guess[:, 2:] - guess[:, :2]).clamp(min=0).prod(1) - shared)
    wanted = torch.zeros_like(logits)
    wanted[image, class_id, cell] = iou.detach().clamp(min=0.2)
    outline = (1 - iou).mean() + ((guess - truth).abs() / (size.repeat(1, 2) + STRIDE)).mean()
    return 3 * outline + functional.binary_cross_entropy_with_logits(logits, wanted, reduction="sum") / len(
        table
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=6000)
    steps = parser.parse_args().steps
    torch.manual_seed(0)
    random, network = np.random.default_rng(0), Network().to(memory_format=torch.channels_last)
    views = [random_view(random) for _ in range(1200)]
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.02)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 6e-3, total_steps=steps, pct_start=0.1)
    start = time.monotonic()
    for step in range(steps):
        loss = loss_of(
            network, [random_crop(random, *views[index]) for index in random.integers(len(views), size=24)]
        )
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        if step % 500 == 0:
            print(f"step {step}: loss {loss.item():.3f}, {time.monotonic() - start:.0f} s", flush=True)

    example = (torch.zeros(1, 3, *INPUT_HW),)
    torch.onnx.export(network.eval(), example, OUTPUT, input_names=["images"], opset_version=17, dynamo=False)
    model = onnx.load(OUTPUT)
    told = {
        "task": "detect",
        "names": dict(enumerate(CLASSES)),
        "license": "MIT",
        "description": "Knows only skytile's simulator",
    }
    onnx.helper.set_model_props(model, {key: str(value) for key, value in told.items()})
    onnx.save(model, OUTPUT)


if __name__ == "__main__":
    main()
