title: A stored study
test: {images: ../zoom/card, labels: test.json}
val: {images: val, labels: val.json}
baseline: whole
false_per_frame: 1
arms:
  whole: {weights: toy.onnx, export: {tiles: 1x1}, run: {conf: 0.1}, score: {conf: 0.25}}
  zoom: {weights: ../zoom/bundle}
