"""Holds the sources of frames: files, cameras, and a Python program's own frames."""
