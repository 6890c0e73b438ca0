"""Choosing settings and models, on validation data alone."""
