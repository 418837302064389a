"""The count that a run's folder keeps."""
