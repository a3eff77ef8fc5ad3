"""Defines frames, and decodes, draws on, blurs and encodes their pictures."""
