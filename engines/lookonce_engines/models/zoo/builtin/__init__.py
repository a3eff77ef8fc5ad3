"""Locates the files of the detector that ships in the package.

docs/builtin.md describes the model, and tools/builtin/bundle.py writes the files.
"""

from pathlib import Path

NAME = "builtin"
WEIGHTS = Path(__file__).with_name("builtin.weights")
CFG = WEIGHTS.with_suffix(".cfg")
INFO = WEIGHTS.with_suffix(".json")  # its names, default input and int8 calibration
SKELETON = WEIGHTS.with_suffix(".skeleton")  # its ONNX file without the weights, so that it needs no torch
