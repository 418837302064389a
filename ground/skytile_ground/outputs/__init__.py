"""The files that objects are written to."""

FOLDER, TABLE, MAP, CENSUS = "objects", "objects.csv", "map.geojson", "census.npz"
"""Within a run's folder."""


def crop_name(object_id: int) -> str:
    return f"crops/{object_id}.jpg"
