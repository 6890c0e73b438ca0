"""The one compiled loop, its devices and its checkpoints."""
