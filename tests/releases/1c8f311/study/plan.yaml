title: A stored study
test: {images: ../zoom/card, labels: test.json}
val: {images: val, labels: val.json}
baseline: tiles
false_per_frame: 1
arms:
  tiles: {weights: toy.onnx, export: {tiles: 2x2}, run: {conf: 0.25}}
  zoom: {weights: ../zoom/bundle, run: {conf: 0.1}, score: {conf: 0.25}}
