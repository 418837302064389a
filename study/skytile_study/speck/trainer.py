"""Trains a speck network, a step at a time. How long that goes on is the caller's business."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
import torch

from skytile_edge.boxes import Floats, Image, area, intersection
from skytile_edge.errors import InputError, gist
from skytile_edge.tiling.merge import PUBLISHED_IOU, suppress
from skytile_edge.tiling.pixels import PAD_LEVEL
from skytile_export.models.families.speck import COARSEST_STRIDE, LONGEST_SIDE, rows_of_maps
from skytile_study.speck.crops import CANVAS_PX, Augmentation, CropSampler
from skytile_study.speck.examples import Example
from skytile_study.speck.layers import Weights
from skytile_study.speck.loss import loss_of
from skytile_study.speck.muon import Muon
from skytile_study.speck.network import SpeckNetwork

_CANVASES = 12
STEP_PX = _CANVASES * CANVAS_PX**2
_KERNEL_RATE, _OTHER_RATE, _RESTART_SHARE = 0.03, 0.008, 0.3
_WARM_UP_STEPS, _FALLING_SHARE, _LONGEST_GRADIENT = 30, 0.7, 5.0
_SEARCHED_PX, _SEARCH_EVERY, _MISTAKE_SCORE, _MISTAKES_A_SEARCH = 640, 2, 0.3, 4
_MOST_CELLS = 3000


class Trainer:
    def __init__(
        self,
        examples: Sequence[Example],
        classes: int,
        augmentation: Augmentation,
        start: Weights | None = None,
        device: str | None = None,
        seed: int = 0,
    ) -> None:
        torch.manual_seed(seed)
        self.steps, self.device = 0, device_named(device)
        self._examples, self._crops = examples, CropSampler(examples, augmentation, seed)
        self._random, self._is_bf16 = np.random.default_rng(seed), _has_bf16(self.device)
        self.network = SpeckNetwork(classes).to(self.device, memory_format=torch.channels_last)
        self._peak = _RESTART_SHARE if start else 1.0
        if start:
            self.network.start_from(start, self._tensor(self._crops.batch(4 * _CANVASES).images))
        _, *kernels = self.network.convolutions.parameters()  # the first is too narrow for Muon
        others = [each for each in self.network.parameters() if all(each is not k for k in kernels)]
        self._muon, self._adam = Muon(kernels), torch.optim.Adam(others, betas=(0.9, 0.98), foreach=True)

    def step(self, progress: float) -> float:
        """`progress` runs from 0 to 1 over the training, and the rate falls with it. Returns the loss."""
        self.steps += 1
        if self.steps % _SEARCH_EVERY == 0:
            self._find_mistakes()
        batch = self._crops.batch(_CANVASES)
        loss = loss_of(*self._forward(self.network.train(), batch.images), batch)
        self.network.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), _LONGEST_GRADIENT)
        rate = self._peak * min(1, self.steps / _WARM_UP_STEPS, max(0, 1 - progress) / _FALLING_SHARE)
        self._adam.param_groups[0]["lr"] = _OTHER_RATE * rate
        self._adam.step()
        self._muon.step(_KERNEL_RATE * rate)
        return float(loss.detach())

    @torch.no_grad()  # type: ignore[untyped-decorator]
    def detect(self, image: Image, conf: float) -> Floats:
        """Rows, best first."""
        height, width = image.shape[:2]
        below, beside = -height % COARSEST_STRIDE, -width % COARSEST_STRIDE
        padded = cv2.copyMakeBorder(image, 0, below, 0, beside, cv2.BORDER_CONSTANT, value=(PAD_LEVEL,) * 3)
        bgr = padded if padded.ndim == 3 else cv2.cvtColor(padded, cv2.COLOR_GRAY2BGR)
        logits, sides = self._forward(self.network.eval(), bgr[None])
        scores, distances = logits[0].sigmoid(), sides[0].clamp(max=LONGEST_SIDE).exp()
        rows = rows_of_maps(scores.cpu().numpy(), distances.cpu().numpy(), conf)
        rows = suppress(rows[np.argsort(-rows[:, 4])[:_MOST_CELLS]], PUBLISHED_IOU)
        rows[:, :4] = rows[:, :4].clip(0, (width, height) * 2)
        return rows[area(rows) > 0]

    def _find_mistakes(self) -> None:
        """In a part of one example, so that later crops can be taken there."""
        index = int(self._random.integers(len(self._examples)))
        example = self._examples[index]
        y, x = (self._random.integers(max(side - _SEARCHED_PX, 0) + 1) for side in example.image.shape[:2])
        found = self.detect(example.image[y : y + _SEARCHED_PX, x : x + _SEARCHED_PX], _MISTAKE_SCORE)
        xyxy = found[:, :4] + (x, y, x, y)
        false = xyxy[intersection(xyxy, np.vstack([example.xyxy, example.ignored])).sum(axis=1) == 0]
        for x1, y1, x2, y2 in false[:_MISTAKES_A_SEARCH]:
            self._crops.mistakes.append((index, (x1 + x2) / 2, (y1 + y2) / 2))

    def _forward(self, network: Any, images: Any) -> tuple[Any, Any]:
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self._is_bf16):
            return network(self._tensor(images))

    def _tensor(self, images: Image) -> Any:
        return torch.from_numpy(images).to(self.device)


def device_named(name: str | None) -> Any:
    name = name.strip().lower() if name else "cuda" if torch.cuda.is_available() else "cpu"
    try:
        return torch.zeros(1, device=f"cuda:{name}" if name.isdecimal() else name).device
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"--device is {name!r}, which torch cannot use ({gist(error)}).") from None


def _has_bf16(device: Any) -> bool:
    """Where it is only emulated, it is far slower than FP32."""
    if device.type == "cuda":
        return bool(torch.cuda.get_device_capability(device) >= (8, 0))
    capabilities: dict[str, Any] = getattr(
        torch.cpu, "get_capabilities", dict
    )()  # an older torch cannot tell
    return device.type == "cpu" and bool(capabilities.get("avx512_bf16"))
