"""Holds the outputs of results, called sinks: JSON Lines, the window, recordings and events."""
