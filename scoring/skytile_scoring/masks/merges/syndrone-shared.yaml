source: >-
  SynDrone's authors (LTTM/Syndrone, branch synth2real). It is not the mapping of the SkyScenes paper.
  SkyScenes has CARLA's class names, as SynDrone does, so it is read with SynDrone's column.
classes:
  road:
    syndrone: [road, road line, sidewalk, ground, rail track]
    uavid: [road]
    aeroscapes: [road]
    icg: [paved-area]
  nature:
    syndrone: [vegetation, terrain]
    uavid: [tree, low vegetation]
    aeroscapes: [vegetation]
    icg: [dirt, grass, gravel, rocks, vegetation, tree, bald-tree]
  person:
    syndrone: [person, rider]
    uavid: [human]
    aeroscapes: [person]
    icg: [person]
  vehicle:
    syndrone: [car, truck, bus, train, motorcycle, bicycle]
    uavid: [static car, moving car]
    aeroscapes: [bike, car]
    icg: [car, bicycle]
  construction:
    syndrone: [building, fence, wall, bridge]
    uavid: [building]
    aeroscapes: [construction]
    icg: [roof, wall, window, door, fence, fence-pole]
  obstacle:
    syndrone: [other, pole, traffic sign, guard rail, traffic light, static, dynamic]
    aeroscapes: [obstacle]
    icg: [obstacle]
  water:
    syndrone: [water]
    icg: [water, pool]
