"""A whole study from one plan: its steps, keyed by their inputs, and what they come to."""
