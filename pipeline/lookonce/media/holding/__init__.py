"""Leaves H.264 and H.265 packets undecoded while nothing needs their pixels, and decodes them when something does."""
