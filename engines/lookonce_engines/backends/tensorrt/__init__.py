"""Runs networks on NVIDIA GPUs with TensorRT. One code path serves TensorRT 10.3 and later, 11, and TensorRT-RTX."""
