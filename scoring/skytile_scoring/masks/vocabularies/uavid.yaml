source: >-
  UAVid's palette, in the order of its authors' toolkit (YeLyuUT/UAVidToolKit).
classes:
  clutter: {id: 0, colours: [[0, 0, 0]]}
  building: {id: 1, colours: [[128, 0, 0]]}
  road: {id: 2, colours: [[128, 64, 128]]}
  static car: {id: 3, colours: [[192, 0, 192]]}
  tree: {id: 4, colours: [[0, 128, 0]]}
  low vegetation: {id: 5, colours: [[128, 128, 0]]}
  human: {id: 6, colours: [[64, 64, 0]]}
  moving car: {id: 7, colours: [[64, 0, 128]]}
