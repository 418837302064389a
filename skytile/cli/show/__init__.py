"""What the commands print about their results."""
