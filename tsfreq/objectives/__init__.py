"""Forecast losses and contrastive losses."""
