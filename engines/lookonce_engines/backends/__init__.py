"""Builds and loads engines, which are networks compiled for one runtime, device and input size.

`registry` lists the back ends and chooses among them. Each back end has a folder, in which `plugin` says where it can
run, `backend` builds and loads a model's engines, and `engine` runs pictures. `checks` compares any back end's answers
with those of the fp32 network.
"""
