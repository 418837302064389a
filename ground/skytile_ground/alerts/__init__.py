"""Telling the crew, in flight."""
