"""Writes and edits ONNX files: exporting from PyTorch, fixing a size, and converting to fp16 or int8."""
