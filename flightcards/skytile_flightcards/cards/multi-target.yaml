about: Sideways passes across a group of targets, at several heights.
parameters:
  heights_cm: [150, 250]
  laps: 1
  target_cm: 550
  target_size_cm: 21.6
target_size_cm: $target_size_cm
target_cm: $target_cm
targets: 5
steps:
  - takeoff
  - each: $heights_cm
    steps:
      - climb: $each
      - mark: pass at $each cm
      - hover: 3
      - repeat: $laps
        steps:
          - move: {right_cm: 150}
          - move: {right_cm: -300}
          - move: {right_cm: 150}
  - land
