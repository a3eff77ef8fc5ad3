"""Adapts a trained detector to one camera in a minute or two, without letting it forget the rest of the world.

Only the last few layers before each head are trained (`layers`), so that a picture's features can be used many times.
Their outputs are held to the starting model's on imagined objects of all classes (`replay`). `pasting` makes more
pictures out of few, `run` takes the steps, and `sizes` chooses the input size and the threshold.
"""
