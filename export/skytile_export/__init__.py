"""From a checkpoint or an ONNX file to a checked bundle."""
