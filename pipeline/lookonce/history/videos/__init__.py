"""Finds the segments and clips on disk, and keeps the history's list of them up to date."""
