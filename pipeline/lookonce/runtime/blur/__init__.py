"""Connects `--blur` to a run: `finder` finds the objects in the NMS stage, and `gate` blurs what leaves the stages."""
