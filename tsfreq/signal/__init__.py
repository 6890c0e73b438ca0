"""Wavelets, spectral filters, instance norm and augmentations. Time is the last axis."""
