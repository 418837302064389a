about: Every kind of step.
parameters: {heights_cm: [100, 150]}
target_cm: 4 m
ceiling_cm: 400
occluder: {percent: 25}
steps:
  - takeoff
  - each: $heights_cm
    steps: [{climb: $each}, {mark: $each cm}, {hover: 1}]
  - {repeat: 2, steps: [{turn: 180}]}
  - move: {forward_cm: 50, right_cm: -20}
  - standoff: {per_height: 2}
  - orbit: {radius_cm: 300, laps: 0.25, direction: left}
  - wait: {prompt: Ready, seconds: 5}
  - manual: 3
  - replay: sticks.csv
  - gauge: 3
  - land
