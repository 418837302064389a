about: A clean lap around the target, a pause to place the occluder, then the same lap again.
parameters:
  occlusion_pct: 50  # the study flew 25, 50 and 75
  height_cm: 140
  radius_cm: 300
  laps: 1
  target_size_cm: 21.6
target_size_cm: $target_size_cm
target_cm: $radius_cm
occluder: {percent: $occlusion_pct}
steps:
  - takeoff
  - climb: $height_cm
  - mark: clean lap
  - orbit: {radius_cm: $radius_cm, laps: $laps}
  - wait: Stand the $occlusion_pct% strip before the target, flush with one end, step clear, then press Enter
  - mark: occluded lap
  - orbit: {radius_cm: $radius_cm, laps: $laps}
  - land
