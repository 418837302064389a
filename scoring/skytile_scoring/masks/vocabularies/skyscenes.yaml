source: >-
  SkyScenes: CARLA 0.9.14's palette. Loaders disagree, so the older colours of fence and terrain count too.
classes:
  unlabeled: {id: 0, colours: [[0, 0, 0]]}
  road: {id: 1, colours: [[128, 64, 128]]}
  sidewalk: {id: 2, colours: [[244, 35, 232]]}
  building: {id: 3, colours: [[70, 70, 70]]}
  wall: {id: 4, colours: [[102, 102, 156]]}
  fence: {id: 5, colours: [[190, 153, 153], [100, 40, 40]]}
  pole: {id: 6, colours: [[153, 153, 153]]}
  traffic light: {id: 7, colours: [[250, 170, 30]]}
  traffic sign: {id: 8, colours: [[220, 220, 0]]}
  vegetation: {id: 9, colours: [[107, 142, 35]]}
  terrain: {id: 10, colours: [[152, 251, 152], [145, 170, 100]]}
  sky: {id: 11, colours: [[70, 130, 180]]}
  pedestrian: {id: 12, colours: [[220, 20, 60]], also: [person]}
  rider: {id: 13, colours: [[255, 0, 0]]}
  car: {id: 14, colours: [[0, 0, 142]]}
  truck: {id: 15, colours: [[0, 0, 70]]}
  bus: {id: 16, colours: [[0, 60, 100]]}
  train: {id: 17, colours: [[0, 80, 100]]}
  motorcycle: {id: 18, colours: [[0, 0, 230]]}
  bicycle: {id: 19, colours: [[119, 11, 32]]}
  static: {id: 20, colours: [[110, 190, 160]]}
  dynamic: {id: 21, colours: [[170, 120, 50]]}
  other: {id: 22, colours: [[55, 90, 80]]}
  water: {id: 23, colours: [[45, 60, 150]]}
  road line: {id: 24, colours: [[157, 234, 50]]}
  ground: {id: 25, colours: [[81, 0, 81]]}
  bridge: {id: 26, colours: [[150, 100, 100]]}
  rail track: {id: 27, colours: [[230, 150, 140]]}
  guard rail: {id: 28, colours: [[180, 165, 180]]}
