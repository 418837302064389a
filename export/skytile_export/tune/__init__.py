"""`tune`: finds the bundle with the best small-target recall within a time budget, on the device at hand."""
