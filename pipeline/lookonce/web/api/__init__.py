"""Answers the page's own requests, below /api."""
