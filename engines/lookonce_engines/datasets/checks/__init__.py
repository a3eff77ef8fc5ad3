"""Checks the pictures and labels of a data set, for `check-data` and before training."""
