"""Opening a model of any kind, and the ONNX contract that all of them are brought to."""
