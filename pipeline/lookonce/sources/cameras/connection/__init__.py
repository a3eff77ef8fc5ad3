"""Keeps a connection to a camera going, whatever its protocol: its timeouts, its timing and its decoding."""
