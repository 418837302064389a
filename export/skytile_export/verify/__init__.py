"""Checks an export against its source, and a variant or an engine against the exact graph."""
