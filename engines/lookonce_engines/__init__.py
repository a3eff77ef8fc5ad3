"""Models in, engines out. Users import from `lookonce`."""
