"""A search: a folder that grows by a card at a time."""
