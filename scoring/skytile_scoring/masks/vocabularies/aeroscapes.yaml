source: >-
  AeroScapes (ishann/aeroscapes), Nigam et al. 2018.
classes:
  background: {id: 0, colours: [[0, 0, 0]]}
  person: {id: 1, colours: [[192, 128, 128]]}
  bike: {id: 2, colours: [[0, 128, 0]]}
  car: {id: 3, colours: [[128, 128, 128]]}
  drone: {id: 4, colours: [[128, 0, 0]]}
  boat: {id: 5, colours: [[0, 0, 128]]}
  animal: {id: 6, colours: [[192, 0, 128]]}
  obstacle: {id: 7, colours: [[192, 0, 0]]}
  construction: {id: 8, colours: [[192, 128, 0]]}
  vegetation: {id: 9, colours: [[0, 64, 0]]}
  road: {id: 10, colours: [[128, 128, 0]]}
  sky: {id: 11, colours: [[0, 128, 128]]}
