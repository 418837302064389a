"""What a person made of a run's objects."""
