"""Gets from a picture to its detections: preprocessing, the pool of engines, and NMS."""
