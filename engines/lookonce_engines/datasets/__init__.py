"""Labelled pictures in the layouts that people keep them in."""
