"""The back end for CPUs. It is always installed, so it also calibrates int8 and computes references for the others."""
