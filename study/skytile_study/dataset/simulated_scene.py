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
        output.check([INTRINSICS, _NAMES], force)  # `replace` checks the rest
        output.replace(_files(on_frame), force)


def _files(on_frame: Callable[[], None]) -> Iterator[tuple[str, bytes]]:
    yield INTRINSICS, _matrix(LENS, "%g")
    yield _NAMES, "".join(f"{name}\n" for name in CLASSES).encode()
    for index, view in enumerate(survey(FRAMES)):
        stem = f"frame_{index:03d}"
        depth_mm = (view.depth_m * 1000).round().astype(np.uint16)
        pictures = {f"images/{stem}.jpg": view.image, f"masks/{stem}.png": view.mask, stem + DEPTH: depth_mm}
        for name, pixels in pictures.items():
            yield name, cv2.imencode(Path(name).suffix, np.asarray(pixels))[1].tobytes()
        yield stem + POSE, _matrix(view.pose, "%.8f")
        on_frame()


def _matrix(values: Floats, form: str) -> bytes:
    text = io.BytesIO()
    np.savetxt(text, values, form)
    return text.getvalue()
