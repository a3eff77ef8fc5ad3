"""Defines what a user can ask for: the schema behind flags, config files and keywords, and the wording of mistakes."""
