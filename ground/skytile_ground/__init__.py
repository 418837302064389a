"""From a run's boxes to objects on a map: each thing once."""
