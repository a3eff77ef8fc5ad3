"""Implements the command line: the commands, how they take flags, and how they print."""
