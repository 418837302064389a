about: The paired orbit from so far off that the target is under 12 px. A battery lasts for an arc, out and back.
parameters:
  occlusion_pct: 50
  height_cm: 400
  radius_cm: 1300
  laps: 0.14  # 50 degrees, on the side where the strip hides the target
  target_size_cm: 21.6
target_size_cm: $target_size_cm
target_cm: $radius_cm
occluder: {percent: $occlusion_pct}
steps:
  - takeoff
  - climb: $height_cm
  - mark: clean lap
  - each: [right, left]
    steps:
      - orbit: {radius_cm: $radius_cm, laps: $laps, direction: $each}
  - wait: Stand the $occlusion_pct% strip before the target, flush with one end, step clear, then press Enter
  - mark: occluded lap
  - each: [right, left]
    steps:
      - orbit: {radius_cm: $radius_cm, laps: $laps, direction: $each}
  - land
