"""Adapts a trained detector to one camera in a few minutes, without letting it forget the rest of the world.

The `layers` before the heads are trained, and the backbone slowly. Both are held to the starting model (`replay`) on
pictures of all its classes, which it makes itself (`imagining`). `pasting` makes more of the camera's pictures out of
few, `run` has the `adapter` take the steps, and `sizes` chooses the input size and the threshold.
"""
