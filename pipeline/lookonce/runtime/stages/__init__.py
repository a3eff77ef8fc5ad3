"""The steps that every frame passes through, each with its own threads."""
