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
USUAL_RADIUS_CM = 600
USUAL_REACH_CM = 1500
"""Past either of these, the operator must state the room that the field has."""
MAX_RADIUS_CM = 2500
MAX_REACH_CM = 5000  # half the range that the manual gives the aircraft's Wi-Fi
ROOM_PER_REACH = 1.25  # for drift
ABORT_PER_REACH = 1.1
MAX_WAIT_S = 120
MAX_STEPS = 500

LAND_BATTERY_PCT = 15
RESERVE_BATTERY_PCT = 20
SECONDS_PER_BATTERY_PCT = 3.0  # what real logs show; the manual's 13 minutes would be 7.8
