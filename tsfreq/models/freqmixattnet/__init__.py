"""FreqMixAttNet: its settings and network in `model`, and the network's stages beside it."""
