"""The same jobs in neuralforecast, the `peers` extra. It is called as `experiments.probes` is."""

import json
import logging
import statistics
import sys
import time
import timeit
from typing import Any

import pandas as pd

from experiments import generated


def _forecaster(model: str, horizon: int, lookback: int, **settings: Any) -> Any:
    from neuralforecast import NeuralForecast, models

    logging.disable(logging.WARNING)
    quiet = {"enable_progress_bar": False, "logger": False, "enable_model_summary": False}
    network = getattr(models, model)(horizon, lookback, alias="forecast", **quiet, **settings)
    return NeuralForecast([network], freq="h")


def predict(rows: int, series: int, horizon: int) -> dict[str, float]:
    frame = generated.long_table(rows, series)
    forecaster = _forecaster("NHITS", horizon, 168, scaler_type="standard", max_steps=2)
    forecaster.fit(frame)
    times = timeit.repeat(lambda: forecaster.predict(frame), number=1, repeat=30)
    return {"seconds": statistics.median(times)}


def fit(
    model: str, rows: int, series: int, horizon: int, lookback: int, **settings: Any
) -> dict[str, float]:
    frame, began = generated.long_table(rows, series), time.perf_counter()
    forecaster = _forecaster(model, horizon, lookback, **settings)
    forecaster.fit(frame)
    forecaster.predict()
    return {"seconds": time.perf_counter() - began}


def backtest(path: str, horizon: int, lookback: int, windows: int) -> dict[str, float]:
    """NHITS at its defaults but for standard scaling. Gaps are filled, and not scored."""
    frame = pd.read_parquet(path)
    forecaster = _forecaster("NHITS", horizon, lookback, scaler_type="standard")
    filled = frame.assign(y=frame["y"].ffill())
    found = forecaster.cross_validation(filled, n_windows=windows, step_size=horizon)
    found = found.drop(columns="y").merge(frame.dropna(), on=["unique_id", "ds"])
    error = (found["forecast"] - found["y"]).abs()
    share = 200 * error / (found["forecast"].abs() + found["y"].abs())
    origins = [found["unique_id"], found["cutoff"]]
    return {
        "mae": error.groupby(origins).mean().mean(),
        "smape": share.groupby(origins).mean().mean(),
    }


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](**json.loads(sys.argv[2]))))
