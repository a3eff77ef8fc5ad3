"""Runs networks on the CPU with OpenVINO.

It is always installed, so it also calibrates int8 for the other back ends, and computes the fp32 answers that their
engines are checked against.
"""
