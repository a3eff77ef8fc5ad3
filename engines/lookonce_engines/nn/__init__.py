"""The layer graph as a PyTorch module."""
