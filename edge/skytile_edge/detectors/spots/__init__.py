"""Detectors with no network: they find spots that do not belong."""
