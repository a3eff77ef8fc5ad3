"""Carries out `lookonce learn`: searches a camera's footage, has a teacher label it, and adapts a model to it."""
