"""Where a run's finished frames go."""
