"""Spends a frame's time on the tiles where it pays, and carries boxes through the rest."""
