"""Darknet's cfg, weights and names files, and the layer graph that they describe. No torch."""
