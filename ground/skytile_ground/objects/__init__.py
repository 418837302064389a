"""A run's sightings, joined into objects."""
