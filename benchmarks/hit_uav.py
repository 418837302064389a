"""What `builtin:thermal`'s training and its benchmark agree on about HIT-UAV."""

from pathlib import PurePath

CLASSES = {"Person": "person", "Car": "car", "OtherVehicle": "car"}
"""From its names to ours. Bicycles are background."""
_UNSEEN_FLIGHTS = range(862, 1609), range(9446, 9949)
"""One by night and one by day. The last number in a frame's name runs through all 16 flights in order."""


def is_unseen(name: str) -> bool:
    """Whether a frame is of a flight that was left out of training and validation."""
    number = int(PurePath(name).stem.rpartition("_")[2])
    return any(number in flight for flight in _UNSEEN_FLIGHTS)
