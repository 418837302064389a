"""The self-test."""

from skytile_export.self_test.steps import run_self_test

__all__ = ["run_self_test"]
