"""Writes video: recordings of files and of cameras, and clips of events. It also deletes old video."""
