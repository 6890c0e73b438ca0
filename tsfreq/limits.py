"""The sizes past which input is refused. docs/your-data.md states them."""

MAX_FILE_BYTES = 2**30
MAX_POINTS = 50_000_000
MAX_SERIES = 100_000
MAX_HORIZON = 4096
MAX_LOOKBACK = 4096
MAX_CATEGORIES = 64
