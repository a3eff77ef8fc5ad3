"""Bounded channels and the threads between them. Nothing here knows about video."""
