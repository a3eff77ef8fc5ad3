"""What follows from detections over time: tracks, zones and events, and which frames need the network."""
