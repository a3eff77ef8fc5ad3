"""Decides what a run starts from: the network, its anchors and its first weights."""
