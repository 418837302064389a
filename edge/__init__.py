"""The onboard runtime: sources, tile plans, back ends, merging, and the bundle and run log formats."""
