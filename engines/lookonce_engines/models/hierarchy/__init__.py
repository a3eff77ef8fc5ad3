"""Builds trees of classes from WordNet or from nested names, and shows them to people."""
