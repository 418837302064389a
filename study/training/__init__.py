"""A thin, resumable driver for SOCC-Bench's arms. Only this package and the export of a checkpoint use torch."""
