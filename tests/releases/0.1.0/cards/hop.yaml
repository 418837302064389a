{name: hop, targets: 3, steps: [takeoff, {mark: up}, {hover: 2}, land]}
