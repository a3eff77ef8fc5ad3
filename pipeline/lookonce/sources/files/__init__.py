"""Reads the sources that have an end: videos, pictures, folders and the demo."""
