"""Reads and checks labelled pictures, in the layouts that labelling tools export."""
