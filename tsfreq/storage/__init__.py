"""The saved-model folder: its format, and who may write to it."""
