source: >-
  ICG Semantic Drone, TU Graz, as SynDrone's loader (LTTM/Syndrone) reads it.
classes:
  unlabeled: {id: 0, colours: [[0, 0, 0]]}
  paved-area: {id: 1, colours: [[128, 64, 128]]}
  dirt: {id: 2, colours: [[130, 76, 0]]}
  grass: {id: 3, colours: [[0, 102, 0]]}
  gravel: {id: 4, colours: [[112, 103, 87]]}
  water: {id: 5, colours: [[28, 42, 168]]}
  rocks: {id: 6, colours: [[48, 41, 30]]}
  pool: {id: 7, colours: [[0, 50, 89]]}
  vegetation: {id: 8, colours: [[107, 142, 35]]}
  roof: {id: 9, colours: [[70, 70, 70]]}
  wall: {id: 10, colours: [[102, 102, 156]]}
  window: {id: 11, colours: [[254, 228, 12]]}
  door: {id: 12, colours: [[254, 148, 12]]}
  fence: {id: 13, colours: [[190, 153, 153]]}
  fence-pole: {id: 14, colours: [[153, 153, 153]]}
  person: {id: 15, colours: [[255, 22, 96]]}
  dog: {id: 16, colours: [[102, 51, 0]]}
  car: {id: 17, colours: [[9, 143, 150]]}
  bicycle: {id: 18, colours: [[119, 11, 32]]}
  tree: {id: 19, colours: [[51, 51, 0]]}
  bald-tree: {id: 20, colours: [[190, 250, 190]]}
  ar-marker: {id: 21, colours: [[112, 150, 146]]}
  obstacle: {id: 22, colours: [[2, 135, 115]]}
  conflicting: {id: 23, colours: [[255, 0, 0]]}
