"""Scores masks: vocabularies, the aerial data sets' layouts, and IoU from one confusion matrix."""
