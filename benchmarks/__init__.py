"""Comparisons with peers. Run each from the repository root: `python -m benchmarks.<name> --help`."""
