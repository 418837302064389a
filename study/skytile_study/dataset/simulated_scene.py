"""Writes the simulator's lap over a model village as a scene for `stability`."""

import io
from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
import numpy as np

from skytile_capture.sim.scene import LENS
from skytile_capture.sim.survey import CLASSES, survey
from skytile_edge.boxes import Floats
from skytile_edge.formats.output import Output
from skytile_scoring.masks.vocabulary import NAMES
from skytile_scoring.stability.scene import DEPTH, INTRINSICS, POSE

FRAMES = 20
_NAMES = f"masks/{NAMES}"


def write_scene(out: Path, force: bool, on_frame: Callable[[], None]) -> None:
    with Output(out, "scene") as output:
        output.check(_all_names(), force)
        output.replace(_files(on_frame), force)


def _frame_names(index: int) -> tuple[str, ...]:
    stem = f"frame_{index:03d}"
    return f"images/{stem}.jpg", f"masks/{stem}.png", stem + DEPTH, stem + POSE


def _all_names() -> list[str]:
    return [INTRINSICS, _NAMES, *(name for index in range(FRAMES) for name in _frame_names(index))]


def _files(on_frame: Callable[[], None]) -> Iterator[tuple[str, bytes]]:
    yield INTRINSICS, _matrix(LENS, "%g")
    yield _NAMES, "".join(f"{name}\n" for name in CLASSES).encode()
    for index, view in enumerate(survey(FRAMES)):
        *pictures, pose = _frame_names(index)
        millimetres = (view.depth_m * 1000).round().astype(np.uint16)
        for name, pixels in zip(pictures, (view.image, view.mask, millimetres), strict=True):
            yield name, cv2.imencode(Path(name).suffix, np.asarray(pixels))[1].tobytes()
        yield pose, _matrix(view.pose, "%.8f")
        on_frame()


def _matrix(values: Floats, form: str) -> bytes:
    text = io.BytesIO()
    np.savetxt(text, values, form)
    return text.getvalue()
