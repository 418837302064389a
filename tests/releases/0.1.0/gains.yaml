forward_cm_s: 0.800
right_cm_s: 1.250
