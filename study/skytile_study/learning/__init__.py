"""`learn`: from labels, reviews or a teacher to frames that the speck network can train on."""
