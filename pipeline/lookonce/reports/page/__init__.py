"""Makes a report's HTML page, which is one file that needs neither scripts nor the network."""
