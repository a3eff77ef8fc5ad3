"""Each back end's way from a model to its engines, and the choice among them."""
