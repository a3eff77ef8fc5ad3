"""Trains and fine-tunes networks. `run.train` is the way in, and `recipe.Recipe` lists the settings."""
