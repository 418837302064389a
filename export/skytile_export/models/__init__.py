"""Opens a user's model, and establishes its family and its output's layout."""
