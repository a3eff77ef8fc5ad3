"""Turns the layer graph into PyTorch modules, for training, for export and for the torch back end."""
