"""What the text in one cell means: a missing value, a number however it is spelled, a yes or no, or a label."""

import math
import re
import unicodedata
from collections.abc import Iterable

MISSING = frozenset({"", "?", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "\\n"})
MISSING_AMONG_NUMBERS = MISSING | {"none", ".", "..", "..."}
YES_NO = dict.fromkeys(["yes", "y", "true", "t", "on", "1"], 1.0) | dict.fromkeys(
    ["no", "n", "false", "f", "off", "0"], 0.0
)
CLEAR_LEAD = 2000  # cells for one decimal mark over the other, after which a wide table's others are not looked at

_PLAIN = re.compile(r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|inf|infinity)", re.IGNORECASE)
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(?:([, '’])\d{3}(?:\1\d{3})*|(?:,\d\d)+,\d{3})(?:\.\d*)?")
_CURRENCY = re.compile(r"^([-+]?)[$€£¥₹] ?| ?[$€£¥₹]$")
_SWAP_MARKS = str.maketrans(".,", ",.")


def tidy(cell: str) -> str:
    """A cell without the differences that nobody can see: spacing, padding, and how accents are stored."""
    return " ".join(unicodedata.normalize("NFC", cell).replace("\0", "").split())


def fold(cell: str) -> str:
    """A cell without letter case or character width."""
    return unicodedata.normalize("NFKC", tidy(cell)).casefold()


def number(cell: str, decimal: str = ".") -> float | None:
    """The number in a cell, NaN if it is missing, or None for any other text.

    `decimal` is "." or ",", or "" when the file does not show which: then only a cell with one reading is a number.

    >>> number("$1,234.5"), number("1.234,5", ","), number("12%"), number("n/a"), number("1.234", "")
    (1234.5, 1234.5, 0.12, nan, None)
    """
    if decimal == "." and _PLAIN.fullmatch(cell):
        return float(cell)
    text = fold(cell).replace("−", "-")
    if text in MISSING_AMONG_NUMBERS:
        return math.nan
    if text[0].isalpha() and not text.startswith("inf"):
        return None
    if not decimal:
        readings = {number(cell, mark) for mark in ".,"} - {None}
        return readings.pop() if len(readings) == 1 else None
    return _spelled(text.translate(_SWAP_MARKS) if decimal == "," else text)


def _spelled(text: str) -> float | None:
    if text.startswith("(") and text.endswith(")"):  # the two minus signs of accounting
        text = "-" + text[1:-1]
    elif text.endswith("-"):
        text = "-" + text[:-1]
    exponent = "e-2" if text.endswith("%") else ""
    text = _CURRENCY.sub(r"\1", text.removesuffix("%").rstrip())
    if _GROUPED.fullmatch(text):
        text = re.sub("[, '’]", "", text)
    return float(text + exponent) if _PLAIN.fullmatch(text + exponent) else None


def is_number(cell: str) -> bool:
    """Whether a cell holds a number, with either decimal mark."""
    value = number(cell)
    return number(cell, ",") is not None if value is None else not math.isnan(value)


def is_word(cell: str) -> bool:
    """Whether a cell holds something that is neither a number nor a missing value."""
    return number(cell) is None and number(cell, ",") is None


def decimal_mark(cells: Iterable[str], separator: str) -> str:
    """The decimal mark that most cells show, or "" if a cell such as 1.234 could be read both ways.

    >>> decimal_mark(["3.504", "11,5"], ";"), decimal_mark(["3,504"], ","), decimal_mark(["3.504"], ";")
    (',', '.', '')
    """
    lead, doubtful_comma = 0, False
    for cell in cells:
        if "." in cell or "," in cell:
            by_point, by_comma = number(cell) is not None, number(cell, ",") is not None
            lead += by_point - by_comma
            doubtful_comma |= by_point and by_comma and "," in cell
        if abs(lead) >= CLEAR_LEAD:
            break
    if lead:
        return "." if lead > 0 else ","
    return "" if separator == ";" or (doubtful_comma and separator != ",") else "."


def spell(value: float) -> str:
    """The shortest text for a number, with no point on a whole one; empty for NaN."""
    return "" if math.isnan(value) else repr(float(value) + 0.0).removesuffix(".0")


def label_key(cell: str) -> str:
    """What all spellings of one label share. Case counts in short codes, where Aa is not aa.

    >>> label_key("Dinner.") == label_key(" dinner"), label_key("Aa") == label_key("aa"), label_key("3.0")
    (True, False, '3')
    """
    word = fold(cell).removesuffix(".")
    if re.fullmatch(r"-?\d+\.0+", word):
        return word.partition(".")[0]
    return word if len(word) > 2 or word in YES_NO else tidy(cell)
