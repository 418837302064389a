"""Models that are transformers folders. `opening` lists them by their `model_type`."""
