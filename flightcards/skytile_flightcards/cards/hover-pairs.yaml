about: At each height, two marked hovers on the same view, with a pause between them to change the scene.
parameters:
  heights_cm: [100, 150, 200]
  hold_s: 5
  target_cm: 400
  target_size_cm: 21.6
target_size_cm: $target_size_cm
target_cm: $target_cm
steps:
  - takeoff
  - each: $heights_cm
    steps:
      - climb: $each
      - mark: first of the pair at $each cm
      - hover: $hold_s
      - wait: Change the scene, or leave it, then press Enter
      - mark: second of the pair at $each cm
      - hover: $hold_s
  - land
