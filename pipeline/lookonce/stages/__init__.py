"""What the threads of a pipeline do."""
