"""The sizes past which input is refused. docs/your-data.md states them."""

from tsfreq.errors import TsfreqError

MAX_FILE_BYTES = 2**30
MAX_POINTS = 50_000_000
MAX_SERIES = 100_000
MAX_HORIZON = 4096
MAX_LOOKBACK = 4096
MAX_CATEGORIES = 64


def refuse_past(what: str, size: int, limit: int) -> None:
    if size > limit:
        raise TsfreqError(f"{what} is {size:,}, and the limit is {limit:,}. Use less data.")
