"""Reads and writes Darknet's files, and holds the layer graph that they describe. It does not need torch."""
