"""Builds and loads engines, which are networks compiled for one runtime, device and input size.

`registry` lists the back ends and chooses among them. Each has a folder, whose `plugin` says where it can run, whose
`backend` gets from a model to an engine, and whose `engine` runs pictures. `checks` serves them all.
"""
