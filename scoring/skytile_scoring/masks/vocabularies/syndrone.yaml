source: >-
  SynDrone (LTTM/Syndrone). Its masks hold these sparse ids; training ids follow this order.
classes:
  building: {id: 1, colours: [[70, 70, 70]]}
  fence: {id: 2, colours: [[190, 153, 153]]}
  other: {id: 3, colours: [[180, 220, 135]]}
  pole: {id: 5, colours: [[153, 153, 153]]}
  road line: {id: 6, colours: [[255, 255, 255]]}
  road: {id: 7, colours: [[128, 64, 128]]}
  sidewalk: {id: 8, colours: [[244, 35, 232]]}
  vegetation: {id: 9, colours: [[107, 142, 35]]}
  wall: {id: 11, colours: [[102, 102, 156]]}
  traffic sign: {id: 12, colours: [[220, 220, 0]]}
  sky: {id: 13, colours: [[70, 130, 180]]}
  ground: {id: 14, colours: [[81, 0, 81]]}
  bridge: {id: 15, colours: [[150, 100, 100]]}
  rail track: {id: 16, colours: [[230, 150, 140]]}
  guard rail: {id: 17, colours: [[180, 165, 180]]}
  traffic light: {id: 18, colours: [[250, 170, 30]]}
  static: {id: 19, colours: [[110, 190, 160]]}
  dynamic: {id: 20, colours: [[111, 74, 0]]}
  water: {id: 21, colours: [[45, 60, 150]]}
  terrain: {id: 22, colours: [[152, 251, 152]]}
  person: {id: 40, colours: [[220, 20, 60]]}
  rider: {id: 41, colours: [[255, 0, 0]]}
  car: {id: 100, colours: [[0, 0, 142]]}
  truck: {id: 101, colours: [[0, 0, 70]]}
  bus: {id: 102, colours: [[0, 60, 100]]}
  train: {id: 103, colours: [[0, 80, 100]]}
  motorcycle: {id: 104, colours: [[0, 0, 230]]}
  bicycle: {id: 105, colours: [[119, 11, 32]]}
