"""A thin, resumable driver for SOCC-Bench's arms."""
