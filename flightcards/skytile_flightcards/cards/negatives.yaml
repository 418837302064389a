about: Looks all around at each height, with no target in the scene.
parameters:
  heights_cm: [120, 250]
  hold_s: 2
targets: 0
steps:
  - takeoff
  - each: $heights_cm
    steps:
      - climb: $each
      - mark: negatives at $each cm
      - repeat: 4
        steps:
          - hover: $hold_s
          - turn: 90
  - land
