"""Computes 3x3 convolutions by Winograd's method, which OpenVINO's CPU kernels do not use.

The picture is cut into overlapping tiles. In a transformed space, a tile of m x n outputs costs (m + 2)(n + 2)
products for each pair of channels, where the direct way costs 9mn. Every step is a row lookup or a matrix product,
on tensors with channels last. The transforms are in fp32, and the products in fp32 or int8.
"""
