"""Writes the simulator's lap over a model village as a scene for `stability`."""

from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from skytile_capture.sim.scene import LENS
from skytile_capture.sim.survey import CLASSES, survey
from skytile_edge.formats.files import refuse_overwrite, write_atomic
from skytile_scoring.masks.vocabulary import NAMES
from skytile_scoring.stability.scene import DEPTH, INTRINSICS, POSE

FRAMES = 20


def write_scene(out: Path, force: bool, on_frame: Callable[[], None]) -> None:
    refuse_overwrite([out / INTRINSICS, out / "images", out / "masks"], force)
    for folder in ("images", "masks"):
        (out / folder).mkdir(parents=True, exist_ok=True)
    np.savetxt(out / INTRINSICS, LENS, "%g")
    write_atomic(out / "masks" / NAMES, "".join(f"{name}\n" for name in CLASSES).encode())
    for index, view in enumerate(survey(FRAMES)):
        stem, millimetres = f"frame_{index:03d}", (view.depth_m * 1000).round().astype(np.uint16)
        for name, pixels in (
            (f"images/{stem}.jpg", view.image),
            (f"masks/{stem}.png", view.mask),
            (stem + DEPTH, millimetres),
        ):
            write_atomic(out / name, cv2.imencode(Path(name).suffix, pixels)[1].tobytes())
        np.savetxt(out / (stem + POSE), view.pose, "%.8f")
        on_frame()
