"""Scores a run's boxes: recall by size, precision and mAP."""
