source: The shared taxonomy of the temporal stability study's code (SaiyanSam/TeSS-UAV).
classes:
  building: [building]
  road: [road]
  vegetation: [vegetation, tree, low vegetation]
