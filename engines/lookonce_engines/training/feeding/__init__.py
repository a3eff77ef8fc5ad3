"""Turns labelled pictures into the batches that a network trains on."""
