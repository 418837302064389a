# SOCC-Bench's comparison of a P2 head, augmentation and 2x2 tiles with a stock YOLOv8n.
# Check it with `skytile study PLAN.yaml --dry-run`. Paths start from this file's folder.
title: Small targets, by SOCC-Bench's protocol

# As `skytile dataset split` writes it: train, val and test. To use other frames, add
# `test: {images: FOLDER, labels: PATH}`, and the same for `val`.
data: split/data.yaml
baseline: yolov8n
seeds: [42, 123, 456]  # a verdict needs three
slice: size:<12  # the recall that is compared
false_per_frame: 0.5  # also find the threshold for this many false boxes, on val

# The options of those commands, for every arm. An arm's own go over them.
train:
  weights: yolov8n.pt  # COCO weights to start from; or `from_scratch: true`
  imgsz: 1280
  batch: 24
  epochs: 100
  patience: 30
export: {imgsz: 1280, tiles: 1x1}
run: {conf: 0.25, merge: nms}  # the study's merge; skytile's own is `seam`
# score: {occlusion: [data/occlusion_partition.csv, data/FULLY_OCCLUDED.csv]}

arms:
  yolov8n: {recipe: yolov8n}
  # Arms that differ only in `export` or `run` share their training.
  yolov8n_tiled2:
    recipe: yolov8n
    export: {tiles: 2x2, overlap: 0.15}
  yolov8n_augmented:
    recipe: yolov8n
    train: {preset: augmented}
  yolov8n-p2_augmented:
    recipe: yolov8n-p2
    train: {preset: augmented}
  yolov8n-p2_augmented_tiled2:
    recipe: yolov8n-p2
    train: {preset: augmented}
    export: {tiles: 2x2, overlap: 0.15}

  # An architecture of your own, in Ultralytics' form, with zoom and INT8 calibrated on val:
  # mine:
  #   model: mine.yaml
  #   export: {tiles: 2x2, zoom: true, precision: int8, calib: val}

  # Weights that are trained already, with their time from `skytile bench --json` on the board:
  # ready:
  #   weights: runs/ready_s{seed}/best.pt
  #   bench: orin.json
