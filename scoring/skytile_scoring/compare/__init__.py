"""Compares arms over seeds, or two runs over flights."""
