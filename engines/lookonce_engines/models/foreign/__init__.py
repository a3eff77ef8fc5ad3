"""ONNX files from other tools: which layout one has, and its wrapping into lookonce's contract. No torch."""
