"""Scripts that reproduce both papers and time the package."""
