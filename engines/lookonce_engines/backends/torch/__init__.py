"""PyTorch as a back end."""
