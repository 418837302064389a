"""Which parts of each frame the detector looks at."""
