"""Scores and prediction intervals."""
