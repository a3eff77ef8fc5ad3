"""Starts and joins Ray so that it reports to nobody, and listens only where it is told to."""
