"""The detectors of transformers, which all give `logits` and `pred_boxes`."""

import re

from skytile_edge.errors import InputError
from skytile_export.models.adapter import Adapter, Probe
from skytile_export.models.names import for_slots, stated_names
from skytile_export.models.onnx_file import CONFIG
from skytile_export.models.pixels import IMAGENET, UNIT, stated_pixels
from skytile_export.models.queries import Activation, logits_adapter

BOXES, LOGITS = "pred_boxes", "logits"
_BACKGROUND = re.compile(r"_*background_*|no.?object", re.IGNORECASE)
STRETCHED_TYPES = ("rt_detr", "rt_detr_v2", "d_fine")
"""By default these take 640×640 pixels from 0 to 1. The others keep an image's shape, and normalise it."""


def adapt(probe: Probe) -> Adapter | None:
    """One slot more than classes is the background of a softmax."""
    boxes, logits = probe.outputs.get(BOXES), probe.outputs.get(LOGITS)
    if boxes is None or logits is None or logits.ndim != 3 or boxes.shape != (*logits.shape[:2], 4):
        return None
    file, slots = probe.file.with_configs(), logits.shape[2]
    stated = probe.stated_names or stated_names(file.config.get("id2label"))
    given = for_slots(probe.given_names, slots)
    if not stated and given and _BACKGROUND.fullmatch(given[-1]):
        given = given[:-1]
    classes = len(stated or given)
    if slots - classes not in (0, 1) or not classes:
        raise InputError(
            f"{file.name} is a DETR-style detector from transformers, with {slots} scores a box, and "
            f"{classes} classes are named. Put its {CONFIG} beside it, or give --names: the last score may "
            "be a class or the background."
        )
    size, pixels = file.processor.get("size"), stated_pixels(file.metadata, file.processor)
    is_stretched = file.config.get("model_type") in STRETCHED_TYPES
    usual = UNIT if is_stretched else IMAGENET
    if size:
        is_stretched = not isinstance(size, dict) or bool(size.get("height"))
    activation: Activation = "Sigmoid" if slots == classes else "Softmax"
    guess = f"By its {slots} scores for {classes} classes, it is taken to use a {activation}."
    return logits_adapter(
        "transformers",
        BOXES,
        LOGITS,
        classes,
        activation,
        names=given or stated,
        notes=[] if stated else [guess],
        pixels=pixels or usual,
        are_pixels_stated=pixels is not None,
        resize="stretch" if is_stretched else "letterbox",
    )
