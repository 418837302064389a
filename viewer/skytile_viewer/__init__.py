"""The page in a browser: live beside a run, or for a run log."""
