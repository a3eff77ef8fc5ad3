"""Runs a model as a PyTorch module, without ONNX, on NVIDIA GPUs, Apple's MPS or the CPU."""
