"""Temporal stability: whether a segmenter gives a place the same label each time that it sees it."""
