"""Helps with threads and processes: ordered parallel work, builds in a child process, forks and signals."""
