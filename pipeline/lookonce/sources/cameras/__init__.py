"""Reads cameras. A `Camera` reaches its stream by one of the `protocols`, and `connection` decodes and times it."""
