"""Opens a bundle as the kind of model that its task asks for."""

from skytile_edge.detectors.detector import Detector
from skytile_edge.detectors.segmenter import Segmenter
from skytile_edge.errors import InputError
from skytile_edge.formats.bundle import Bundle
from skytile_edge.options import ModelOptions


def open_bundle(bundle: Bundle, options: ModelOptions, name: str) -> Detector | Segmenter:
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


def check_unchanged(options: ModelOptions) -> None:
    """A model that is open already cannot take other settings."""
    if changed := options.changed(ModelOptions):
        raise InputError(
            f"The model is loaded already, so {', '.join(changed)} cannot be set here. Give that to "
            "`skytile.load`, or give the bundle's path."
        )
