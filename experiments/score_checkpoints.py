"""Scores every saved model under a folder on the test split.

python -m experiments.score_checkpoints --folder runs --data ETTh1
"""

from pathlib import Path

from absl import app, flags

import tsfreq
from experiments import report
from tsfreq.storage.format import MANIFEST

FOLDER = flags.DEFINE_string("folder", "runs", "The folder to search.")
DATA = flags.DEFINE_string("data", None, "A benchmark or a file. Default: each model's benchmark.")


def score(folder: Path) -> dict[str, object]:
    try:
        forecaster = tsfreq.Forecaster.load(folder)
        if not (data := DATA.value or forecaster.fitted.context.benchmark):
            raise tsfreq.TsfreqError("It was not trained on a benchmark. Give --data.")
        scores = forecaster.evaluate(data)
    except tsfreq.TsfreqError as error:
        return {"Folder": folder, "Model": "-", "MSE / MAE": f"{report.NOT_RUN}. {error}"}
    found = f"{scores['mse']:.3f} / {scores['mae']:.3f}"
    return {"Folder": folder, "Model": forecaster.fitted, "MSE / MAE": found}


def main(_: object) -> None:
    if not (manifests := sorted(Path(FOLDER.value).rglob(MANIFEST))):
        raise app.UsageError(f"There is no saved model under {FOLDER.value}. Check --folder.")
    print(report.markdown(score(path.parent) for path in manifests))


if __name__ == "__main__":
    app.run(main)
