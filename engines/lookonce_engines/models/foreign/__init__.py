"""Opens other tools' ONNX files: recognises their output layout, and gives them lookonce's own inputs and outputs."""
