"""Events, and their way to the log and to the receivers."""
