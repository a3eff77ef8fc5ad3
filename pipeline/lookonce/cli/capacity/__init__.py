"""Finds how many cameras this machine can watch, for `lookonce bench --cameras`."""
