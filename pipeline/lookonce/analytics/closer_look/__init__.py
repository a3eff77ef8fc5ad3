"""Finds objects in a video that are too small for the network, by giving it enlarged crops of where they move."""
