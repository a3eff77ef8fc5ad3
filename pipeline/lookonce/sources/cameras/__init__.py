"""Live sources: their addresses, their connections, and the thread that keeps each one going."""
