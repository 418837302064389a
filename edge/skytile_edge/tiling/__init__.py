"""Cuts a frame into tiles, and joins the tiles' results."""
