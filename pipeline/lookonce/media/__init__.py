"""Frames, and how they are decoded, drawn on and encoded."""
