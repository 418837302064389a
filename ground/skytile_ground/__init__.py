"""From a run log's boxes to objects: each thing once."""
