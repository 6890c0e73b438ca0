"""Either paper's main table: TimeEmb's with three seeds, FreqMixAttNet's with one.

python -m experiments.main_table --model timeemb
python -m experiments.main_table --model freqmixattnet --set contrast_windows=all
"""

from absl import app, flags

from experiments import report

MODEL = flags.DEFINE_enum("model", "timeemb", ["timeemb", "freqmixattnet"], "The paper.")
ETT = ["ETTh1", "ETTh2", "ETTm1", "ETTm2"]
DATASETS = {
    "timeemb": [*ETT, "Weather", "Electricity", "Traffic"],
    "freqmixattnet": [*ETT, "Weather", "Exchange"],
}


def main(_: object) -> None:
    model = MODEL.value
    rows = report.by_horizon(model, DATASETS[model], {"Paper": model})
    print(report.table(report.run_rows(rows, [0, 1, 2] if model == "timeemb" else [0])))


if __name__ == "__main__":
    app.run(main)
