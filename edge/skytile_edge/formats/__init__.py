"""The files that stages exchange: bundles, run logs and tables."""
