"""The files that objects are written to."""

from skytile_edge.sinks.destination import COUNT_OPTIONS, OBJECTS

FOLDER, OPTIONS = OBJECTS, COUNT_OPTIONS
TABLE, MAP, CENSUS, MATCHES = "objects.csv", "map.geojson", "census.npz", "matches.npz"
POSES, SPARE = "poses.json.gz", "spare"
"""Within a run's folder."""


def crop_name(object_id: int) -> str:
    return f"crops/{object_id}.jpg"


def left_out_crop_name(object_id: int) -> str:
    """Of an object that the count left out. Its frame may not be at hand when it is wanted again."""
    return f"left-out/{object_id}.jpg"
