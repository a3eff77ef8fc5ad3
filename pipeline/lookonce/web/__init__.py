"""Serves the live page, the metrics and the health check."""
