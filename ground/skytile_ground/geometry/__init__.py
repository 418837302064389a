"""From pixels to places on the ground."""
