"""Holds what all parts use: geometry, detections, pictures, errors, files, text, settings and concurrency."""
