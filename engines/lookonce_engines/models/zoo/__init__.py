"""Defines the models that `--model` knows by name, and fetches their published weights."""
