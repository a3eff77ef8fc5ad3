"""Lets cameras join a run, take turns at the network, and leave the run."""
