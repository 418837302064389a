"""`load`: joins a bundle or a bare model to a back end."""

from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from skytile_edge.builtin import builtin_name, model_path
from skytile_edge.declaration import StrPath, flag
from skytile_edge.detections import Detections
from skytile_edge.detectors.detector import Detector
from skytile_edge.detectors.model import M, Model
from skytile_edge.detectors.segmenter import Segmenter
from skytile_edge.detectors.spots.base import SpotDetector
from skytile_edge.detectors.spots.colour import UnusualColours
from skytile_edge.detectors.spots.warm import WarmSpots
from skytile_edge.errors import LOG, PROGRESS, InputError, NoEngineError
from skytile_edge.formats.bundle import Bundle
from skytile_edge.options import ModelOptions, SpotOptions
from skytile_export.cache import cached_export, is_bare_model

Loaded = Detector | Segmenter | SpotDetector
_SPOTS = {kind.name: kind for kind in (UnusualColours, WarmSpots)}


def load(model: StrPath | Bundle, *, frame: str | None = None, **options: Any) -> Loaded:
    """Open a bundle or a built-in detector, to be called on frames. `options` are `run`'s for the model.

    A bare `.onnx` or `.pt` is exported first, once, for frames of size `frame` and a long side of `imgsz`.
    A TensorRT engine that is missing or stale is built first, which takes minutes.
    """
    return load_model(model, ModelOptions(**options), frame)


def load_model(model: StrPath | Bundle, options: ModelOptions, frame: str | None = None) -> Loaded:
    if kind := _SPOTS.get(builtin_name(model) or ""):
        return kind(options)
    if spot_options := options.changed(SpotOptions):
        raise InputError(f"{flag(next(iter(spot_options)))} is for {' and '.join(_SPOTS)}.")
    if isinstance(model, Bundle):
        bundle, name = model, str(model.folder)
    elif is_bare_model(model):
        bundle, name = cached_export(model_path(model), options, frame), str(model)
        options = replace(options, imgsz=None)  # a graph of a fixed size keeps it, with a note
    else:
        bundle, name = Bundle.open(model), str(model)
    try:
        return _open_bundle(bundle, options, name)
    except NoEngineError as missing:
        from skytile_export.engine_race import ensure_engines  # it imports onnx

        LOG.warning(f"{missing} Building one, which takes minutes.")
        ensure_engines(bundle, missing.variants, options.batch, report=PROGRESS.info)
    return _open_bundle(bundle, options, name)


def load_detector(
    model: StrPath | Bundle, options: ModelOptions, frame: str | None = None
) -> Model[Detections]:
    """For work that needs boxes."""
    loaded = load_model(model, options, frame)
    if isinstance(loaded, Segmenter):
        loaded.close()
        raise InputError(f"{loaded.bundle.folder} is a segmenter, and this needs a detector's boxes.")
    return loaded


def open_model(
    model: StrPath | Bundle | M, options: ModelOptions, frame: str | None, owned: ExitStack
) -> M | Loaded:
    """One that is loaded here closes with `owned`. One that came loaded stays open, with its own settings."""
    if not isinstance(model, Model):
        loaded = load_model(model, options, frame)
        owned.callback(loaded.close)
        return loaded
    if changed := options.changed(ModelOptions):
        raise InputError(
            f"The model is loaded already, so {', '.join(changed)} cannot be set here. Give that to "
            "`skytile.load`, or give the bundle's path."
        )
    return model


def _open_bundle(bundle: Bundle, options: ModelOptions, name: str) -> Detector | Segmenter:
    """`name` is what messages call it. Raises NoEngineError where TensorRT must build one first."""
    given = options.changed(ModelOptions)
    long_side = max(bundle.manifest.input_size)
    if given.pop("imgsz", long_side) != long_side:
        raise InputError(
            f"--imgsz is {options.imgsz}, and this bundle was exported at {long_side}. Export it again to "
            "change it."
        )
    if bundle.manifest.task == "detect":
        if options.soft:
            raise InputError(f"--soft is for a segmenter's scores, and {name} is a detector.")
        return Detector(bundle, **given)
    if given.keys() & {"classes", "merge"}:
        raise InputError(f"--classes and --merge are for boxes, and {name} is a segmenter.")
    return Segmenter(bundle, **given)
