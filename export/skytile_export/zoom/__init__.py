"""Adds zoom to a bundle: its graphs, its settings, and their accuracy gate."""
