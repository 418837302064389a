"""One map of several runs."""
