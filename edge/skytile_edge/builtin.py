"""The names of the detectors that come with skytile. `--help` reads this, so it has no numpy."""

import os
import re
from pathlib import Path

from skytile_edge.errors import InputError

COLOUR, WARM, THERMAL = NAMES = "builtin:colour", "builtin:warm", "builtin:thermal"
THERMAL_FILE = Path(__file__).with_name("thermal.onnx")


def builtin_name(model: object) -> str | None:
    """One of `NAMES`, however it was typed. None for any other model."""
    if not isinstance(model, str | os.PathLike):
        return None
    name = os.fspath(model).strip().lower().replace("color", "colour")
    if not name.startswith("builtin:"):
        return None
    if name not in NAMES:
        raise InputError(f"There is no {model}. The built-in detectors are {', '.join(NAMES)}.")
    return name


def model_path(model: str | os.PathLike[str]) -> Path:
    """For work that needs a network's file."""
    if (name := builtin_name(model)) in (COLOUR, WARM):
        raise InputError(f"{name} has no network, and runs as it is: skytile run {name} SOURCE --out RUN")
    return THERMAL_FILE if name else Path(model)


def parse_colours(text: str) -> list[tuple[int, ...]]:
    """From `orange`, `red, dark blue` or `#ff6a00` to BGR."""
    from PIL import ImageColor

    try:
        names = re.split(r"[,;]", re.sub(r"[\s_-]", "", text))
        return [ImageColor.getrgb(name)[2::-1] for name in names]
    except ValueError:
        raise InputError(
            f"--colour is {text!r}. Give a colour's name, such as orange or dark blue, or a code such as "
            "#ff6a00. Put commas between several."
        ) from None
