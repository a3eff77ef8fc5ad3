"""The ONNX file: its contract, how it is written, and how it is quantised."""
