"""The onboard runtime: the pipeline, and what it is made of."""
