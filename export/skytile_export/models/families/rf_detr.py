"""RF-DETR, as its own `export()` writes it. Recent versions add the names and the normalisation."""

from skytile_export.models.adapter import Adapter, Probe
from skytile_export.models.names import COCO_SLOTS, for_slots, stated_names
from skytile_export.models.pixels import IMAGENET, stated_pixels
from skytile_export.models.queries import logits_adapter

_BOXES, _LOGITS = "dets", "labels"  # with three classes they have one shape


def adapt(probe: Probe) -> Adapter | None:
    boxes, logits = probe.outputs.get(_BOXES), probe.outputs.get(_LOGITS)
    if boxes is None or logits is None or logits.ndim != 3 or boxes.shape != (*logits.shape[:2], 4):
        return None
    stated, slots = probe.file.metadata.get("rfdetr_inference"), logits.shape[2]
    stated = stated if isinstance(stated, dict) else {}
    names = for_slots(probe.given_names, slots) or stated_names(stated.get("class_id_to_name"))[:slots]
    # A fine-tuned model has one slot more than classes. With nothing to say so, the last may be a real one.
    if not probe.given_names and slots != COCO_SLOTS and not stated.get("num_keypoints_per_class"):
        names = names[: stated.get("num_classes")]
    pixels = stated_pixels({"mean": stated.get("means"), "std": stated.get("stds")}, {})
    extras = [name for name in ("masks", "keypoints") if name in probe.outputs]
    return logits_adapter(
        "rf-detr",
        _BOXES,
        _LOGITS,
        slots - 1 if 0 < len(names) == slots - 1 else slots,
        "Sigmoid",
        names=names,
        pixels=pixels or IMAGENET,
        are_pixels_stated=pixels is not None,
        resize="stretch",
        notes=[f"It runs as a detector: its {name} are left out." for name in extras],
    )
