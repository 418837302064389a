"""Fast tiled detection of small targets from a UAV."""
