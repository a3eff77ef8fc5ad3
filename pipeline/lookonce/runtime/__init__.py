"""Builds a run from its settings, and drives it: its threads and stages, its cameras, its outputs and its health.

A run is one `lookonce run` or `Pipeline`. `plan` checks its settings, and `run` connects its parts. It is called live
if it has cameras. A live run drops frames that it has no time for, and no error ends it.
"""
