"""Decides which parts of each frame `--blur` hides."""
