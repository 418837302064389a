"""One id for each object, and a scheduler that spends a frame's time where it pays."""
