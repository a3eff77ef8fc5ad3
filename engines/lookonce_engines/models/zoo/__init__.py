"""Defines the papers' networks by name, and fetches their published weights."""
