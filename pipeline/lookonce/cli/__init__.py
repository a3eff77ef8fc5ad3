"""The command line: its commands, and how they take flags and print."""
