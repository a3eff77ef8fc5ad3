"""What keeps a connection to a camera going, whatever its protocol: timeouts, timing and decoding."""
