"""The settings of the training loop."""

import dataclasses

from tsfreq.settings import Settings, setting


@dataclasses.dataclass(frozen=True)
class TrainingSettings(Settings):
    """Adam, at a rate that holds and then decays, stopped early. The defaults are TimeEmb's."""

    epochs: int = setting(30, "The most epochs.", least=1)
    early_stopping: bool = setting(True, "Keep the best epoch. Off, run all and keep the last.")
    patience: int = setting(5, "Stop after this many epochs without a gain.", least=1)
    batch_size: int = setting(256, "Windows in a step.", least=1, most=2**20)
    steps_per_epoch: int | None = setting(None, "Steps in an epoch. Default: one pass.", least=1)
    learning_rate: float = setting(0.005, "Adam's first learning rate.", least=1e-12)
    hold_epochs: int = setting(4, "Epochs before the rate decays.", least=0)
    decay: float = setting(0.8, "The rate's factor for each later epoch.", least=0, most=1)
    weight_decay: float = setting(0.0, "Decoupled weight decay.", least=0)
    averaging: float = setting(0.0, "Decay of a moving average of the weights.", least=0, most=1)
    joint: bool = setting(False, "Put every series in each window. They must cover the same times.")

    def rate(self, epoch: int) -> float:
        """The learning rate in `epoch`, counted from 0."""
        return self.learning_rate * self.decay ** max(0, epoch + 1 - self.hold_epochs)
