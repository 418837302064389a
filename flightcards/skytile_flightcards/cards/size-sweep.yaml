about: Climbs in stages, backing away to keep the targets in view, so that they shrink to a few pixels.
parameters:
  heights_cm: [100, 200, 300, 400, 500]
  hold_s: 5
  # The camera sees the ground only from 1.6 times its height away.
  distance_per_height: 2.5
  target_size_cm: 21.6
target_size_cm: $target_size_cm
target_cm: 250
targets: 3
steps:
  - takeoff
  - each: $heights_cm
    steps:
      - climb: $each
      - standoff: {per_height: $distance_per_height}
      - mark: $each cm
      - hover: $hold_s
  - land
