"""Checks that an engine gives the answers of the plain fp32 network."""
