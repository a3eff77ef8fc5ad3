"""Everything that writes video: recordings of files and of cameras, clips of events, and their retention."""
