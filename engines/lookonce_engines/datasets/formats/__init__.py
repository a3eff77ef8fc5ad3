"""Reads each format of labels into a `Dataset`. `datasets.layouts` chooses the reader."""
