"""Scoring tracks: HOTA, IDF1, id switches and the count."""
