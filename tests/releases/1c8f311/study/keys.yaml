data: data.yaml
test: {images: ../zoom/card, labels: test.json}
baseline: plain
seeds: [1]
arms:
  plain: {weights: toy.onnx, export: {overlap: 0.15, precision: fp32}, run: {merge: seam}}
  exported:
    weights: toy.onnx
    export: {frame: 640x480, tiles: 3x2, overlap: 0.2, imgsz: 256, candidates: 64, classes: [person, car]}
  cheap:
    weights: toy.onnx
    export: {precision: [int8, fp16], calib: val, check: train, tolerance: 0.1, no-screen: true, zoom: true}
  told: {weights: toy.onnx, export: {names: "a,b,c", normalise: imagenet, rgb: true, task: detect}}
  run:
    weights: ../zoom/bundle
    run:
      {tiles: auto, merge: nms, backend: onnxruntime, batch: 2, no-zoom: true, stretch: "10,900", frames: 2}
    score: {conf: 0.5, map: {bicycle: car}, ignore: person, missing-as-negative: true, no-carried: true}
  timed:
    weights: ../zoom/bundle
    run: {track: true, deadline-ms: 50, revisit: 4, fov-deg: 60, pitch-deg: 90}
  trained:
    recipe: yolov8n-p2
    train: {from_scratch: true, preset: augmented, epochs: 2, imgsz: 64, workers: 0}
