"""Reads the frames that a Python program gives, from a list, a generator or an async iterable."""
