"""Writes settings as YAML: a camera's areas into the user's config, and a whole config for a run that has none."""
