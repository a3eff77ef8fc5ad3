"""Holds what every other part uses: geometry, detections, pictures, errors, files, text and settings."""
