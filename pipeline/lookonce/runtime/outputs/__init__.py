"""Checks and opens the outputs of a run, and feeds each from a thread of its own."""
