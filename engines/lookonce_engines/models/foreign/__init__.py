"""Recognises the output layout of another tool's ONNX file, and wraps it into lookonce's contract, without torch."""
