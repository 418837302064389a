"""Finds what overlapping frames have in common, and corrects their poses until they agree."""
