"""The back end that runs the PyTorch network itself, on NVIDIA GPUs, MPS or the CPU."""
