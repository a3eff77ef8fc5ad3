"""Keeps a searchable history of events, visits and videos in SQLite, and reads it or a log of events."""
