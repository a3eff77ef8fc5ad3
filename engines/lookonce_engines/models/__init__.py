"""Opens a model of any kind, and defines the ONNX contract that every model is converted to."""
