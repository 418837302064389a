"""Turns flights into a data set: frames, occlusion and the split."""
