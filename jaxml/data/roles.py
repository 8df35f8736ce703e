"""Guess what each column is: a number, a yes or no, a category, or nothing that a model should see."""

import re
from collections import Counter
from enum import Enum

import numpy as np

from jaxml.data import cells, words
from jaxml.data.dates import looks_like_date
from jaxml.data.labels import is_missing, levels_of
from jaxml.data.table import Table, Text


class Role(Enum):
    """What a column is for. It gives features, has a purpose that the user gave it, or is left out."""

    NUMBER = "feature", "number"
    YES_NO = "feature", "yes/no"
    MARK = "feature", "yes/no", "one value or a blank"
    CATEGORY = "feature", "category"
    WORDS = "feature", "words"
    DATE = "feature", "date"
    KEY = "feature", "user or item"
    TARGET = "given", "target"
    WEIGHT = "given", "weight"
    GROUP = "given", "group"
    TIME = "given", "time"
    LABEL = "left out", "label"
    DROPPED = "left out", "dropped"
    UNLISTED = "left out", "not in features"
    IDENTIFIER = "left out", "identifier"
    FREE_TEXT = "left out", "free text"
    UNLISTED_DATE = "left out", "date"
    ONE_VALUE = "left out", "one value"
    EMPTY = "left out", "empty"

    @property
    def is_feature(self) -> bool:
        return self.value[0] == "feature"

    @property
    def noun(self) -> str:
        """What the column is, or why it is left out."""
        return self.value[1]

    def __str__(self) -> str:
        return f"left out: {self.noun}" if self.value[0] == "left out" else self.noun


NUMBER = str(Role.NUMBER)  # as `Dataset.roles` shows it
_SAMPLE = 2000  # distinct values that are looked at closely


def guess_role(table: Table, name: str, wanted: bool) -> Role:
    """A column's role. One that is `wanted`, because the user listed it, is left out only if it is empty."""
    column = table.column(name)
    if isinstance(column, Text):
        return _text_role(column, name, wanted)
    return _number_role(table, name, column, wanted)


def _number_role(table: Table, name: str, values: np.ndarray, wanted: bool) -> Role:
    head = values[:100]
    if not np.fmin.reduce(head) < np.fmax.reduce(head) and (gaps := np.isnan(values)).any():
        if gaps.all():
            return Role.EMPTY
        if (values[~gaps] == 1).all():
            return Role.MARK
    if not (_names_row(name) or _names_code(name) or "date" in _words(name)):
        return Role.NUMBER
    values = values[~np.isnan(values)]
    if (values != np.round(values)).any():
        return Role.NUMBER
    if "date" in _words(name) and values.min() >= 1900_01_01 and values.max() <= 2100_12_31:
        return Role.DATE if wanted else Role.UNLISTED_DATE
    if wanted:
        return Role.NUMBER
    if _names_code(name):
        return _label_role(table.text(name), name)
    if _names_row(name):
        is_counter = len(np.unique(values)) == len(values) > np.ptp(values) / 2
        return Role.IDENTIFIER if is_counter or name.startswith(("Unnamed: 0", "__index")) else Role.NUMBER
    return Role.NUMBER


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def _names_row(name: str) -> bool:
    """Whether a name is one that row numbers go by."""
    return bool(
        re.fullmatch(
            r"(unnamed|index level) \d+|(s |sr |sl |serial )?no|index|idx|nr|row ?(number|names?|num)?|",
            " ".join(_words(name)),
        )
    )


def _names_code(name: str) -> bool:
    """Whether a name says that its numbers only tell things apart."""
    words = _words(name)
    if "id" in words[:1] + words[-1:]:
        return True
    return bool(
        re.fullmatch(
            r"(customer|user|patient|order|account|invoice|serial|phone)(id|number|no)|zip(code)?|post(al)?code|uu?id",
            "".join(words),
        )
    )


def _text_role(column: Text, name: str, wanted: bool) -> Role:
    common = _commonest(column)
    if not common:
        return Role.EMPTY
    keys = {cells.label_key(cell) for cell in common}
    if len(keys) == 1 and len(levels_of(column)) == 1 and is_missing(column).any():
        return Role.MARK
    if keys <= cells.YES_NO.keys() and not keys <= {"0", "1"} and (len(keys) > 1 or wanted):
        return Role.YES_NO
    if column.declared != "category" and not _names_code(name) and holds_numbers(column) and not _are_steps(common):
        return Role.NUMBER  # so a stray word is refused when the column is read
    if sum(count for cell, count in common.items() if looks_like_date(cell)) > 0.8 * common.total():
        return Role.DATE if wanted else Role.UNLISTED_DATE
    if not wanted:
        return _label_role(column, name)
    # Even sentences that repeat are read word by word, since new rows will have others.
    length = _words_per_cell(common)
    is_prose = length > 4 or (length > 1.5 and _label_role(column, name) != Role.CATEGORY)
    return Role.WORDS if is_prose and len(keys) > 1 and column.declared != "category" else Role.CATEGORY


def _are_steps(common: Counter[str]) -> bool:
    """Whether a column is a short scale with a step that is no number, such as 0, 1, 2 and 3+."""
    others = [cell for cell in common if not re.fullmatch(r"-?\d+", cell.strip())]
    if len(common) > min(20, common.total() / 2) or not all(map(cells.is_word, others)):
        return False
    is_open_ended = re.compile(r"[<>≤≥]=? ?\d+|\d+ ?(\+|(or )?more|[-–] ?\d+)").fullmatch
    return bool(others) and all(
        is_open_ended(cells.fold(cell)) or (common[cell] > 1 and len(common) <= 10) for cell in others
    )


def _words_per_cell(common: Counter[str]) -> float:
    return float(np.mean([len(words.tokens(cell)) for cell in common]))


def _commonest(column: Text) -> Counter[str]:
    """The commonest cells that are not missing, with their counts."""
    counts = column.counts()
    top = np.argsort(-counts, kind="stable")[:_SAMPLE].tolist()
    return Counter(
        {
            column.values[i]: int(counts[i])
            for i in top
            if counts[i] and cells.fold(column.values[i]) not in cells.MISSING
        }
    )


def holds_numbers(column: Text) -> bool:
    """Whether a column of text is meant as numbers, though some cells may have a word or a unit in them."""
    common = _commonest(column)
    numbers = [cell for cell in common if cells.is_number(cell)]
    words = [cell for cell in common if cells.is_word(cell)]
    units = Counter(unit[1] for cell in words if (unit := re.fullmatch(r"[-+]?[\d.,]+ ?(\D{1,12})", cell.strip())))
    if units and max(units.values()) > max(5, len(words) / 2):
        return True
    coded = [cell for cell in words if re.search(r"[A-Z].*\d|\d.*[A-Z]", cell)]
    if len(coded) >= max(10, len(common) / 10) and all(cell.strip().isdecimal() for cell in numbers):
        return False  # codes such as 17599 and PC 17599
    rows = sum(common[cell] for cell in numbers)
    return len(numbers) > max(len(words), 1) or (rows > 0 and rows >= sum(common[cell] for cell in words))


def _label_role(column: Text, name: str) -> Role:
    """A category, unless its levels have too few rows each for anything to be learned of them."""
    counts = column.counts()
    if np.count_nonzero(counts) <= 10 * _SAMPLE:
        counts = np.array([level.weight for level in levels_of(column)])
    distinct, rows = np.count_nonzero(counts), counts.sum()
    if distinct == 1:
        return Role.ONE_VALUE
    if distinct > 20 and _names_code(name):
        return Role.CATEGORY if 3 * distinct <= rows else Role.IDENTIFIER
    if distinct <= (0.5 if distinct > 10 else 0.8) * rows:
        return Role.CATEGORY
    return Role.FREE_TEXT if _words_per_cell(_commonest(column)) > 2.5 else Role.IDENTIFIER
