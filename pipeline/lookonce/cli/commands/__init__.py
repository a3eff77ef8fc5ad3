"""Holds one module for each command. `cli/registry.py` lists them.

A module imports its heavy libraries inside its function, so that the command's `--help` answers at once.
"""
