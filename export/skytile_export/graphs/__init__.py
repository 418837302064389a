"""Reads, walks and adds to ONNX graphs: their layers, their heads, and the nodes that choose candidates."""
