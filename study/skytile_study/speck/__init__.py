"""The speck network, and its trainer."""
