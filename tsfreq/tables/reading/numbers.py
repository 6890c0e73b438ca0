"""Reading numbers as people write them."""

import functools
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Float

from tsfreq.errors import TsfreqError

BLANKS = frozenset(
    ["", "na", "n/a", "n.a.", "nan", "nat", "<na>", "null", "none", "#n/a", "\\n", "?", "."]
    + ["-", "--", "–", "—", ".."]
)
UNNAMED = re.compile(r"column \d+")
_LARGEST = 1e150  # Its square is still finite.
_SPACES = "\\s\u00a0\u202f\u2009"
_DECORATION = f"[{_SPACES}$€£¥₹%\"='’+]"
_PLAIN = re.compile(r"-?\d+\.?\d*")
_NUMBER = re.compile(r"\(?[-−–]?[.,]?\d[\d.,]*([eE]-?\d+)?[-)]?")


def is_blank(cell: str) -> bool:
    return cell.strip().lower() in BLANKS


def is_number(cell: str) -> bool:
    """Whether a cell is a number under either decimal mark."""
    if _NUMBER.fullmatch(cell) or _NUMBER.fullmatch(re.sub(_DECORATION, "", cell)):
        return min(cell.count("."), cell.count(",")) < 2
    return False


def sample_of(column: pd.Series, size: int = 24, blanks: Sequence[str] = ()) -> list[str]:
    """Some cells that are not blank, as text, from all along the column."""

    def filled(cells: Any) -> list[str]:
        texts = map(str, np.asarray(cells, object).tolist())
        return [text for text in texts if not is_blank(text) and text.strip() not in blanks]

    cells = column.array
    rows = np.arange(0, len(cells), max(1, len(cells) // size))
    return filled(cells.take(rows)) or filled(cells.unique()[:1000])


def holds_numbers(column: pd.Series, blanks: Sequence[str] = ()) -> bool:
    """Whether most cells are numbers. The others are then errors, not a sign of a text column."""
    if column.dtype.kind != "O":
        return column.dtype.kind in "iuf"
    sample = sample_of(column, blanks=blanks)
    if all(map(_PLAIN.fullmatch, sample)):
        return True
    # One word may fill most of the column, so the distinct cells have a say too.
    return any(2 * sum(map(is_number, each)) >= len(each) for each in (sample, set(sample)))


def read_numbers(
    frame: pd.DataFrame, missing: Sequence[str], decimal: str | None, delimiter: str = ""
) -> Float[np.ndarray, "column row"]:
    """The frame's columns as floats, with NaN for blanks and for the `missing` values."""
    written = [number for number, kind in enumerate(frame.dtypes) if kind.kind not in "iufb"]
    if written:
        values = np.empty(frame.shape[::-1])
        typed = np.delete(np.arange(frame.shape[1]), written)
        values[typed] = frame.iloc[:, typed].to_numpy(np.float64, na_value=np.nan).T
        texts = {name: as_text(column) for name, column in frame.iloc[:, written].items()}
        marks = dict.fromkeys(texts, decimal) if decimal else _decimal_marks(texts, delimiter)
        for number, (name, text) in zip(written, texts.items(), strict=True):
            values[number] = _parsed(text, marks[name], missing, name, frame.index)
    else:
        values = frame.to_numpy(np.float64, na_value=np.nan).T
    if codes := [
        float(code) for code in missing if re.fullmatch(r"[-+]?(inf|\d+\.?\d*(e.?\d+)?)", code)
    ]:
        values = np.where(np.isin(values, codes), np.nan, values)
    lowest, highest = (each.reduce(values, axis=None, initial=0) for each in (np.fmin, np.fmax))
    if max(-lowest, highest) > _LARGEST:
        column, row = np.argwhere(np.abs(values) > _LARGEST)[0]
        raise _stray(frame.columns[column], frame.index[row], str(values[column, row]))
    return values


def as_text(column: pd.Series) -> Any:
    """A column as an Arrow array of text."""
    if not isinstance(column.dtype, pd.StringDtype):
        column = column.astype(object).astype("string")  # Unlike "str", it never spells out NaN.
    return pa.array(column, pa.large_string())


def distinct_texts(text: Any) -> tuple[np.ndarray, pd.Series]:
    """Each cell's number among the distinct texts, which end with a blank for the empty cells."""
    coded = pa.chunked_array(text if isinstance(text, pa.ChunkedArray) else [text])
    coded = coded.combine_chunks().dictionary_encode()
    texts = pd.Series([*coded.dictionary.to_pylist(), None], dtype=object)
    return coded.indices.fill_null(len(texts) - 1).to_numpy(), texts


def _matches(text: Any, pattern: str) -> int:
    return pc.sum(pc.match_substring_regex(text, pattern)).as_py() or 0


def _proven_mark(text: Any) -> str | None:
    """The decimal mark, if some cell can be read with only one of the two."""

    def proofs(cells: Any, mark: str, other: str) -> int:
        odd_group = rf"\d[{mark}](\d\d?|\d{{4,}}|\d+[eE].*)(\D*$)"
        odd_start = rf"(^\D*0?|\d{{4}})[{mark}]\d"
        return _matches(cells, rf"{odd_group}|{odd_start}|[{other}]\d{{3}}[.,]\d")

    for cells in (text[:200], text):
        if _matches(cells, "[.,]"):
            points, commas = proofs(cells, ".", ","), proofs(cells, ",", ".")
            if points or commas:
                return "." if points >= commas else ","
    return None


def _decimal_marks(texts: dict[str, Any], delimiter: str) -> dict[str, str]:
    """A column that does not show its own decimal mark has that of the others."""
    commas = any(pc.any(pc.match_substring(text, ",")).as_py() for text in texts.values())
    if not commas and any(map(_proven_mark, texts.values())):  # The usual table, found quickly.
        return dict.fromkeys(texts, ".")
    proven = {name: _proven_mark(text) for name, text in texts.items()}
    shown = set(proven.values()) - {None}
    if len(shown) == 1:
        return dict.fromkeys(texts, str(*shown))
    for name, text in texts.items():
        if proven[name] or not _matches(text, r"\d[.,]\d"):
            continue
        marked = pc.match_substring_regex(text, r"\d[.,]\d")
        # Beside 987, a point in 1.234 may well be a thousands mark.
        doubted = _matches(text, r"^\d{3}$") and not _matches(text, r"\d{3}\.")
        if _matches(text, ",") or delimiter == ";" or doubted or shown:
            cell = text.filter(marked)[0].as_py().strip()
            raise TsfreqError(
                f"In the column {name!r}, {cell!r} can mean {cell.replace(',', '.')} or "
                f"{re.sub('[.,]', '', cell)}. Name the decimal mark: --decimal . or --decimal ,"
            )
    return {name: mark or "." for name, mark in proven.items()}


def _parsed(text: Any, mark: str, missing: Sequence[str], name: str, rows: pd.Index) -> np.ndarray:
    if mark == ".":
        try:
            return pc.cast(text, pa.float64()).to_numpy(zero_copy_only=False)
        except pa.ArrowInvalid:
            pass
    group = "," if mark == "." else "."
    lowered = pc.utf8_lower(pc.utf8_trim_whitespace(pc.utf8_normalize(text, "NFKC")))
    blanks = pa.array([*BLANKS, *(word.lower() for word in missing)])
    plain = pc.if_else(pc.is_in(lowered, blanks), None, lowered)
    rewrites = [
        (rf"(\d)[{_SPACES}'’](\d{{3}})", rf"\1{group}\2"),
        (rf"(\d)[{_SPACES}'’](\d{{3}})", rf"\1{group}\2"),  # Again, for groups that overlap.
        (rf"(\d)[{_SPACES}+=]+(\d)", r"\1x\2"),  # Two numbers in a cell are not one.
        (_DECORATION, ""),
        ("[−–]", "-"),
        (r"^\((.*)\)$|^(.*\d)-$", r"-\1\2"),
    ]
    if _matches(plain, r"[^\d.,e-]|-$"):
        plain = functools.reduce(lambda a, b: pc.replace_substring_regex(a, *b), rewrites, plain)
    whole = rf"(\d+|\d{{1,3}}([{group}]\d{{2,3}})*[{group}]\d{{3}})"
    valid = pc.match_substring_regex(plain, rf"^-?({whole}([{mark}]\d*)?|[{mark}]\d+)(e-?\d+)?$")
    if (row := pc.index(valid, False).as_py()) >= 0:
        raise _stray(name, rows[row], text[row].as_py())
    plain = pc.replace_substring(pc.replace_substring(plain, group, ""), ",", ".")
    return pc.cast(plain, pa.float64()).to_numpy(zero_copy_only=False)


def _stray(name: str, row: int, cell: str) -> TsfreqError:
    return TsfreqError(
        f"Row {row} of the column {name!r} holds {cell[:60]!r}, which is not a usable number. "
        "Correct it or, if it means 'missing', pass it to --missing."
    )
