"""Offline scoring of run logs against labels."""
