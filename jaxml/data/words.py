"""Columns of text as bags of words, weighted by TF-IDF: (1 + log count) · idf, with each row scaled to length 1."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import count
from typing import Any

import numpy as np

from jaxml.data import cells
from jaxml.data.table import Text

# Chinese and Japanese have no spaces, so each character is a word. Indic vowel signs are not letters to \w.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_TOKEN = re.compile(rf"[$€£¥₹{_UNSPACED}]|(?:[^\W{_UNSPACED}]+|[\u0300-\u036f\u0900-\u0963\u0966-\u0dff])+")
_LONG_NUMBER = re.compile(r"\d{5,}")


def tokens(cell: str) -> list[str]:
    """The words of a cell, in lower case. A long number is known only by its length, since it seldom comes again.

    >>> tokens("WIN £900! Call 09061701461")
    ['win', '£', '900', 'call', '00000000000']
    """
    text = cells.fold(cell)
    return [] if text in cells.MISSING else _TOKEN.findall(_LONG_NUMBER.sub(lambda n: "0" * len(n[0]), text))


def _term_frequencies(values: Sequence[str]) -> tuple[dict[str, int], Any]:
    """A number for each word, and the matrix of 1 + log count with a row for each distinct cell."""
    from scipy.sparse import csr_array

    numbers: dict[str, int] = defaultdict(count().__next__)
    rows = [[numbers[word] for word in tokens(cell)] for cell in values]
    ends = np.cumsum([0, *map(len, rows)], dtype=np.int32)
    found = np.fromiter((number for row in rows for number in row), np.int32, ends[-1])
    frequencies = csr_array((np.ones(len(found)), found, ends), (len(rows), len(numbers)))
    frequencies.sum_duplicates()
    frequencies.data = 1 + np.log(frequencies.data)
    return dict(numbers), frequencies


def vocabulary(column: Text, weights: np.ndarray | None, most: int) -> tuple[list[str], list[float]]:
    """The words of some rows, or the `most` commonest of them, in sorted order, with their idf."""
    numbers, frequencies = column.derived(_term_frequencies)
    counts = column.counts(weights)
    documents = frequencies.sign().T @ counts
    words, weight = list(numbers), documents.tolist()
    commonest = sorted(np.flatnonzero(documents).tolist(), key=lambda i: (-weight[i], words[i]))[:most]
    kept = sorted(commonest, key=words.__getitem__)
    return [words[i] for i in kept], (np.log((1 + counts.sum()) / (1 + documents[kept])) + 1).tolist()


def tf_idf(column: Text, places: dict[str, int], idf: np.ndarray) -> Any:
    """A csr_array with a row for each cell, and the weight of each known word in the column given by `places`."""
    from scipy.sparse import csr_array

    numbers, frequencies = column.derived(_term_frequencies)
    place = np.array([places.get(word, -1) for word in numbers], np.int32)
    known = np.flatnonzero(place >= 0).astype(np.int32)
    X = frequencies[column.codes] @ csr_array((idf[place[known]], (known, place[known])), (len(place), len(idf)))
    X.sort_indices()
    X.data /= np.repeat(np.sqrt(X.power(2) @ np.ones(len(idf))), np.diff(X.indptr))
    return X
