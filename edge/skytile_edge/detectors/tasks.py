"""Opens a bundle as the kind of model that its task asks for."""

from typing import Any

from skytile_edge.detectors.detector import Detector
from skytile_edge.detectors.segmenter import Segmenter
from skytile_edge.errors import InputError
from skytile_edge.formats.bundle import Bundle
from skytile_edge.options import ModelOptions

Model = Detector | Segmenter


def open_bundle(bundle: Bundle, options: ModelOptions, name: str) -> Model:
    """`name` is what messages call it. Raises NoEngineError where TensorRT must build one first."""
    given: dict[str, Any] = options.changed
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
    return Segmenter(
        bundle, **{key: value for key, value in given.items() if key not in ("conf", "screen", "zoom")}
    )


def check_unchanged(model: Model, options: ModelOptions) -> Model:
    """A model that is open already cannot take other settings."""
    if options.changed:
        raise InputError(
            f"The model is loaded already, so {', '.join(options.changed)} cannot be set here. Give that to "
            "`skytile.load`, or give the bundle's path."
        )
    return model
