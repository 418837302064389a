{train: learn/images, val: val, names: [person, car, bicycle]}
