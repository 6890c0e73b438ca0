import io
import json
import subprocess
import sys
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from tables import TINY, flags, wide

import tsfreq
from tsfreq.cli.main import COMMANDS

TIMEEMB = f"--horizon 7 --model timeemb {flags(TINY['timeemb'])}"


@pytest.fixture(autouse=True)
def table(tmp_path):
    wide().to_csv(tmp_path / "table.csv", index=False)


def test_help_loads_no_arrays():
    program = "import sys; from tsfreq.cli.main import run; run(['--help']); print(*sys.modules)"
    words = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert set(COMMANDS) <= set(words)
    assert not {"jax", "numpy", "pandas"} & set(words)


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help(cli, capsys, command):
    with pytest.raises(SystemExit):
        cli(f"{command} --help")
    assert "--missing" in capsys.readouterr().out


def test_every_public_name_exists():
    assert all(getattr(tsfreq, name) for name in tsfreq.__all__)


def test_evaluate_repeats_train_in_a_new_process_at_any_batch_size(cli):
    trained = json.loads(cli(f"train table.csv {TIMEEMB} --out run --json"))
    assert len(trained["epoch_seconds"]) == 2
    command = [sys.executable, "-m", "tsfreq", "evaluate", "run", "table.csv", "--json"]
    results = [subprocess.check_output(command)]
    results += [cli(f"evaluate run table.csv --json --batch_size {size}") for size in (1, 37)]
    for scores in map(json.loads, results):
        assert scores == pytest.approx({name: trained[name] for name in scores}, rel=1e-6)
    assert json.loads(cli("evaluate run table.csv --json --banks random"))["mse"] != trained["mse"]


def test_predict_reads_a_file_as_forecast_did(cli):
    frame = wide().assign(day=lambda f: f["time"].dt.date, h=lambda f: f["time"].dt.hour)
    frame.loc[50:55, "load"] = -9999
    frame.drop(columns="time").to_csv("odd.csv", index=False)
    options = "--time day,h --target load --missing -9999,-99"
    forecast = cli(f"forecast odd.csv {TIMEEMB} {options} --level 80 --save model")
    assert cli("predict model odd.csv --level 80") == forecast
    assert pd.read_csv(io.StringIO(forecast))["ds"][0] == "2024-01-21 00:00:00"


def test_flag_files_and_switches(cli):
    Path("flags").write_text("--horizon=7\n--model=timeemb\n--nofilter\n")
    result = cli(
        f"train table.csv --flagfile flags {flags(TINY['timeemb'])} --bank false --out run --json"
    )
    settings = json.loads(result)["members"][0]["settings"]
    assert (settings["filter"], settings["bank"]) == (False, False)


def test_names_stay_text_in_every_output(cli):
    names = ["=1+cmd|' /C calc'!A0", r"../$\frac{a$"]
    wide().set_axis(["time", *names], axis=1).to_csv("names.csv", index=False)
    command = "forecast names.csv --horizon 3 --model naive"
    assert pd.read_csv(io.StringIO(cli(command)))["unique_id"][0] == "'" + names[0]
    for out in ("f.xlsx", "f.parquet", "f.tsv.gz"):
        cli(f"{command} --out {out} --plot f.png")
    cell = openpyxl.load_workbook("f.xlsx").active["A2"]
    assert (cell.value, cell.data_type) == (names[0], "s")
    assert list(pd.read_parquet("f.parquet")["unique_id"].unique()) == names
    assert len(pd.read_csv("f.tsv.gz", sep="\t")) == 6


def test_inspect_reports_gaps_periods_and_forecastability(cli):
    frame = wide().assign(noise=wide(seed=3)["temp"] - wide(noise=0)["temp"])
    frame.drop(index=[9, 10, 40]).to_csv("table.csv", index=False)
    found = json.loads(cli("inspect table.csv --json"))
    load, _, noise = found["series"]
    assert (found["step"], found["periods"][0], load["missing"], load["longest_gap"]) == (
        "1 hour",
        24,
        3,
        2,
    )
    assert load["forecastability"] > 0.9 > 0.2 > noise["forecastability"]
    assert "time in 'time'" in cli("inspect table.csv")


@pytest.mark.parametrize(
    ("model", "pictures"),
    [
        ("timeemb", {"spectrum", "hour_bank", "filter", "disentangling"}),
        ("freqmixattnet", {"decomposition", "attention", "filter"}),
        ("ridge", {"linear_map"}),
    ],
)
def test_explain_draws_the_parts_that_a_model_has(cli, model, pictures):
    wide(100).to_csv("table.csv", index=False)
    cli(["explain", str(Path(__file__).parent / "saved" / model), "table.csv", "--out", "pictures"])
    assert {path.stem for path in Path("pictures").iterdir()} == pictures | {"forecast"}


def test_a_plot_of_many_series_shows_twelve():
    frame = pd.DataFrame({f"s{n}": wide(60)["load"] * (n + 1) for n in range(40)})
    figure = tsfreq.plot_forecast(frame, tsfreq.Forecaster(3, "naive").fit(frame).predict(level=80))
    titles = [axes.get_title("left") for axes in figure.axes]
    assert (len(titles), titles[0], titles[-1]) == (12, "s39", "s0")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("forcast", "Did you mean 'forecast'"),
        ("forecast table.csv", "--horizon"),
        ("forecast ETTh3 --horizon 7", "Did you mean 'ETTh"),
        ("forecast gone.csv --horizon 7", "no file gone.csv"),
        ("forecast table.csv --horizon 0", "--horizon must be a whole number from 1 to 4096"),
        ("forecast table.csv --horizon 7 --model timemb", "Did you mean 'timeemb'"),
        ("forecast table.csv --horizon 7 --epoch 3", "Did you mean '--epochs'"),
        ("forecast table.csv --horizon 7 --model ridge --heads 2", "ridge has no setting --heads"),
        ("forecast table.csv --horizon 7 --model freqmixattnet --heads 3", "must divide"),
        ("forecast table.csv --horizon 7 --learning_rate nan", "--learning_rate must be"),
        ("forecast table.csv --horizon 7 --level 0.8", "percentages"),
        ("forecast table.csv --horizon 7 --target lod", "Did you mean 'load'"),
        ("forecast table.csv --horizon 7 --freq fortnightly", "--freq"),
        ("forecast table.csv --horizon 7 --encoding klingon", "--encoding"),
        ("forecast table.csv --horizon 7 --devices 99 --model ridge", "--devices"),
        ("forecast table.csv --horizon 7 --out table.csv", "the data itself"),
        ("forecast table.csv --horizon 7 --out table.csv/f.csv", "cannot be written"),
        ("forecast table.csv --horizon 7 --plot f.bmp", ".png"),
        ("forecast table.csv --horizon 2000 --model timeemb", "found 480"),
        ("train table.csv --horizon 300 --out run", "480 in all"),
        ("train table.csv --horizon 7 --out run --processes 2", "--coordinator"),
        ("backtest table.csv --horizon 24 --windows 30", "fewer --windows"),
        ("predict nowhere table.csv", "not a saved model"),
    ],
)
def test_a_mistake_gets_a_short_message(cli, command, message):
    before = Path("table.csv").read_bytes()
    text = cli(command, fails=True)
    assert message in text and text.count("\n") <= 2
    assert Path("table.csv").read_bytes() == before
