"""The papers' networks by name, and their published weights."""
