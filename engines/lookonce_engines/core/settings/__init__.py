"""Reads settings for both packages: the types of their values, environment variables, and YAML files."""
