"""`auto` on six benchmarks: at lookback 96 beside both papers, and free beside the best published.

python -m experiments.auto_table
"""

from collections.abc import Iterator

from absl import app

from experiments import report

DATASETS = ["ETTh1", "ETTh2", "ETTm1", "ETTm2", "Weather", "Exchange"]


def tables() -> Iterator[list[report.Row]]:
    papers = {"TimeEmb": "timeemb", "FreqMixAttNet": "freqmixattnet"}
    yield report.by_horizon("auto", DATASETS, papers, lookback=96)
    yield report.by_horizon("auto", DATASETS, {"Best published": "best at any lookback"})


def main(_: object) -> None:
    print("\n\n".join(report.table(report.run_rows(rows, [0])) for rows in tables()))


if __name__ == "__main__":
    app.run(main)
