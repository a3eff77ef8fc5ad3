"""The page, the metrics and the health check."""
