"""Live sources. A `Camera` reaches its stream by one of the `protocols`, and `connection` keeps that going."""
