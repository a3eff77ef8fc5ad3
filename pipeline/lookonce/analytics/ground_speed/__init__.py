"""Measures how fast tracked objects move over flat ground, in km/h.

`meter` maps each object's feet from the picture to the ground, `paths` keeps those positions, and `fitting` fits a
straight line to the latest of them. A speed is given only when the fit is sure of it.
"""
