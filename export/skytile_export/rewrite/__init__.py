"""Rewrites a model's graph into a bundle's, with the same results at less cost."""
