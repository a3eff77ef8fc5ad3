"""Writes what a run leaves behind: the checkpoint, the best model and the plots."""
