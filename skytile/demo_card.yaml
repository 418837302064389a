about: The size sweep, from where the shipped one ends to the highest that a card may fly.
target_cm: 1500
target_size_cm: 21.6
targets: 3
steps:
  - takeoff
  - each: [600, 700, 800]
    steps:
      - climb: $each
      - standoff: {per_height: 2.5}
      - mark: $each cm
      - hover: 5
  - land
