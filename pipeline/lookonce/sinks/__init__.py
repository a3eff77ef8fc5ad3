"""Where results go: JSON Lines, the window, recordings and the event outputs."""
