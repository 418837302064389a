"""The files that objects are written to."""

FOLDER, TABLE, MAP, CENSUS, MATCHES = "objects", "objects.csv", "map.geojson", "census.npz", "matches.npz"
OPTIONS, POSES, SPARE = "options.json", "poses.json.gz", "spare"
"""Within a run's folder."""


def crop_name(object_id: int) -> str:
    return f"crops/{object_id}.jpg"


def left_out_crop_name(object_id: int) -> str:
    """Of an object that the count left out. Its frame may not be at hand when it is wanted again."""
    return f"left-out/{object_id}.jpg"
