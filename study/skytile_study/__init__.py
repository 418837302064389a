"""From recordings to a data set, the training recipe, and the report."""
