"""Checks a variant or an engine against the exact graph."""
