"""Runs the tests on a GPU, and times FreqMixAttNet's ETTh1 epoch with every window contrasted.

python -m experiments.gpu_check
"""

import os
import subprocess
import sys

from absl import app

from experiments import timing


def main(_: object) -> int:
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # Several processes share the card.
    if subprocess.call(
        [sys.executable, "-c", "import jax; print(jax.devices('gpu'))"], stderr=subprocess.DEVNULL
    ):
        sys.exit("JAX sees no GPU. Install tsfreq with its cuda extra, on a machine that has one.")
    failed = subprocess.call([sys.executable, "-m", "pytest"])
    settings = {"contrast_windows": "all", "epochs": 3}
    run = timing.probe("train", model="freqmixattnet", benchmark="ETTh1", horizon=96, **settings)
    print(
        f"An epoch with validation takes {run.result['seconds']:.2f} s. The aim on an H100 is 1 s."
    )
    return failed


if __name__ == "__main__":
    app.run(main)
