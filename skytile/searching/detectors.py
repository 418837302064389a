"""The detectors that each camera gets."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from skytile_edge.builtin import COLOUR, THERMAL, WARM, builtin_name, parse_colours
from skytile_edge.declaration import StrPath
from skytile_edge.errors import InputError
from skytile_edge.formats.bundle import MANIFEST, Bundle
from skytile_export.cache import is_bare_model
from skytile_ground.search.folder import Detector, SearchInfo
from skytile_ground.search.media import digest_of

_IN_COLOUR, _THERMAL = ("wide", "zoom"), ("thermal",)
_CAMERAS = {
    "wide": ("wide",),
    "zoom": ("zoom",),
    "colour": _IN_COLOUR,
    "color": _IN_COLOUR,
    "thermal": _THERMAL,
}


class Choice(NamedTuple):
    detector: Detector
    cameras: tuple[str, ...]

    @property
    def is_for_all(self) -> bool:
        return {*_IN_COLOUR, *_THERMAL} <= set(self.cameras)


def lasting_models(given: Sequence[StrPath]) -> list[str]:
    """As a search keeps `--model`: with paths that hold from any folder."""
    models = [_split(os.fspath(each)) for each in given if str(each) != "none"]
    return [
        f"{camera}={builtin_name(model) or Path(model).absolute()}".lstrip("=") for camera, model in models
    ]


def detectors_of(info: SearchInfo) -> list[Choice]:
    """The built-in ones come first, since they are the quickest."""
    key = f"{COLOUR} {parse_colours(info.colour)}" if info.colour else COLOUR
    choices = [Choice(Detector(model=COLOUR, key=key, colour=info.colour), _IN_COLOUR)]
    choices += [Choice(Detector(model=name, key=name), _THERMAL) for name in (THERMAL, WARM)]
    for camera, model in map(_split, info.models):
        built_in = next((each for each in choices if each.detector.model == model), None)
        detector, suited = built_in if builtin_name(model) and built_in else _own(Path(model))
        if camera and not set(_CAMERAS[camera]) <= set(suited):
            raise InputError(f"{model} is for {' and '.join(suited)} pictures, and not for {camera} ones.")
        choices.append(Choice(detector, _CAMERAS[camera] if camera else suited))
    return choices


def _split(given: str) -> tuple[str, str]:
    camera, _, model = given.partition("=")
    if not model or os.path.exists(given):  # noqa: PTH110 - Path raises on a name that is too long
        return "", given
    if camera.strip().lower() not in _CAMERAS:
        raise InputError(f"--model is {given}. Before the =, give wide, zoom, colour or thermal.")
    return camera.strip().lower(), model.strip()


def _own(path: Path) -> tuple[Detector, tuple[str, ...]]:
    """And the cameras that it may suit. Only a speck network says what it learnt from."""
    if not path.exists():
        raise InputError(f"The model {path} is not there. Give --model with its place, or --model none.")
    suited: tuple[str, ...] = (*_IN_COLOUR, *_THERMAL)
    if not is_bare_model(path):
        manifest = Bundle.open(path).manifest
        if manifest.task != "detect":
            raise InputError(f"{path} is a segmenter, and a search needs a detector's boxes.")
        key = digest_of(path / MANIFEST if path.is_dir() else path)
        return Detector(model=str(path), key=key), _THERMAL if manifest.thermal else suited
    if path.suffix.lower() == ".onnx":
        from skytile_study.speck.model_file import read_speck

        with suppress(InputError):
            suited = _THERMAL if read_speck(path).is_thermal else _IN_COLOUR
    return Detector(model=str(path), key=digest_of(path)), suited
