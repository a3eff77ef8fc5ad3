"""Computes 3x3 convolutions by Winograd's method, which OpenVINO's CPU kernels do not use.

A layer's output is computed in small blocks of pixels, called tiles, from overlapping windows of its input. Each window
is transformed, and its transformed values are called points. A tile of m x n outputs then costs (m + 2)(n + 2) products
for each pair of channels, where direct convolution costs 9mn. Every step is a row lookup or a matrix product, on
tensors with channels last. The transforms are in fp32, and the products in fp32 or int8.
"""
