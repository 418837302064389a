"""The families of detector. To add one, write its `adapt` in a file here, and a line of `FAMILIES`."""

from skytile_export.models.adapter import Family
from skytile_export.models.families import (
    d_fine,
    faster_rcnn,
    rf_detr,
    speck,
    transformers_detr,
    ultralytics_rtdetr,
    yolo,
    yolov5,
    yolox,
)

# The first that fits reads a file. Those that go by names come before those that go by structure.
FAMILIES = (
    Family("the speck network of `skytile learn`", speck.adapt),
    Family("RF-DETR", rf_detr.adapt),
    Family("D-FINE, DEIM and RT-DETR", d_fine.adapt, ones=d_fine.SIZES),
    Family("transformers' DETRs and OWL-ViT", transformers_detr.adapt, ones="pixel_mask"),
    Family("Faster R-CNN from `skytile train`", faster_rcnn.adapt),
    Family("Ultralytics' RT-DETR", ultralytics_rtdetr.adapt),
    Family("YOLOv8, 11, 26 and World (detect, obb, segment, pose)", yolo.adapt),
    Family("YOLOv5", yolov5.adapt),
    Family("YOLOX", yolox.adapt),
)
