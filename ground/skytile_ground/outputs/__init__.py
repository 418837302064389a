"""The files that objects are written to."""
