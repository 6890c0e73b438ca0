"""Tables in, regular series with masks out; splits, windows and the benchmarks."""
