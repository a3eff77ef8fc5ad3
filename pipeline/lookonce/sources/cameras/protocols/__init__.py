"""Holds the ways to reach a camera, one in each file. `registry` picks the one for an address."""
