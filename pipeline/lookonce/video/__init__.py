"""Reading, drawing on and writing video."""
