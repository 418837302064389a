"""What a card may ask of a Tello.

The aircraft reports no position, and its sideways speed is known only roughly. So stick size, step
length, waiting time and dead-reckoned distance are all capped.
"""

MIN_HEIGHT_CM = 50
MAX_HEIGHT_CM = 800
MAX_CEILING_CM = 900  # the aircraft stops at 10 m
CEILING_MARGIN_CM = 100
TAKEOFF_HEIGHT_CM = 80

MAX_STICK = 60
CRUISE_STICK = 40
CLIMB_STICK = 50
TURN_STICK = 50

MAX_MOVE_CM = 500
MAX_RADIUS_CM = 600
MAX_REACH_CM = 1500
MAX_WAIT_S = 120
MAX_STEPS = 500

LAND_BATTERY_PCT = 15
RESERVE_BATTERY_PCT = 20
SECONDS_PER_BATTERY_PCT = 3.0  # what real logs show; the manual's 13 minutes would be 7.8
