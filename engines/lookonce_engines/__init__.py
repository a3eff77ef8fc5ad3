"""Turns a model and a picture into detections, and trains models. It is internal: users import from `lookonce`."""
