"""Exports a segmenter: any ONNX file that gives class scores, or a Hugging Face SegFormer folder."""
