"""Writes ONNX files: converting a model of any kind into one, and converting that to fp16 or int8."""
