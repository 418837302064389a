"""Flies a card: the pilot, the failsafe, and the link that always lands."""
