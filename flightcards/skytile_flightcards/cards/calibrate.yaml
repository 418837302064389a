about: Measures this aircraft's stick gains. Mark the takeoff spot and its heading, and bring a tape.
parameters:
  height_cm: 100
  push_s: 4
targets: 0
steps:
  - takeoff
  - climb: $height_cm
  - hover: 2
  - gauge: $push_s
  - land
