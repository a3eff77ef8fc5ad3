"""What makes a run go: channels, threads and stages, its health, and the registry of its cameras."""
