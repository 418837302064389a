"""torchvision's Faster R-CNN, in the form that `two_stage` exports."""

from skytile_export.models.adapter import Adapter, Probe, first_six, write_first_six

HEAD = "FasterRCNN"


def adapt(probe: Probe) -> Adapter | None:
    if probe.file.metadata.get("head") != HEAD or probe.first.shape[2:] != (6,) or not probe.stated_names:
        return None
    return Adapter(
        "faster-rcnn",
        probe.file.outputs[:1],
        len(probe.stated_names),
        first_six,
        to_chosen=write_first_six,
        are_pixels_stated=True,
        backends=("onnxruntime", "onnxruntime-cuda"),
    )
