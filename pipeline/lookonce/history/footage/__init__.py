"""Reads what the recordings show: a segment's boxes, an event's picture, and any stretch as one video."""
