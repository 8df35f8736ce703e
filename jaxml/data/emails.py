"""The course's way from a raw email to features: 1 for each word of a vocabulary that occurs in it."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from jaxml.data import files
from jaxml.data.table import Table
from jaxml.errors import InputError

SUFFIXES = (".txt", ".eml", "")
MAX_BYTES = 50_000_000
LONGEST_WORD = 100  # anything longer is encoded data
_REPLACEMENTS = (
    (r"<[^<>]+>", " "),
    (r"[0-9]+", "number"),
    (r"https?://\S*", "httpaddr"),
    (r"(?<!\S)\S+@\S+", "emailaddr"),
    (r"\$+", "dollar"),
)
_BETWEEN_WORDS = re.compile(r"""[\s@$/#.\-:&*+=\[\]?!(){},'">_<;%‘’“”–—…]+""")  # with their typeset forms


def email_words(text: str) -> list[str]:
    """The stems of an email's words, in order, with one word for all numbers, links, addresses and dollar signs.

    >>> email_words("<b>Winning</b> $100 daily at http://example.com")
    ['win', 'dollarnumb', 'daili', 'at', 'httpaddr']
    """
    from nltk.stem.porter import PorterStemmer

    text = text.lower()
    for pattern, replacement in _REPLACEMENTS:
        text = re.sub(pattern, replacement, text)
    words = [re.sub("[^a-z0-9]", "", piece) for piece in _BETWEEN_WORDS.split(text)]
    stemmer = PorterStemmer(PorterStemmer.MARTIN_EXTENSIONS)  # NLTK's own variant keeps "day", which is "dai" here
    stems = {word: stemmer.stem(word) for word in set(words) if 0 < len(word) <= LONGEST_WORD}
    return [stems[word] for word in words if word in stems]


def read_vocabulary(path: Path) -> tuple[str, ...]:
    """A file with a word on each line, which may follow its number."""
    words = tuple(line.split()[-1] for line in files.text_of(path).splitlines() if line.strip())
    if not words or len({*words, "y"}) <= len(words):
        raise InputError(f"{path.name} is no vocabulary. Give a word on each line, each once, and none of them 'y'.")
    return words


def read_email(path: Path, vocabulary: Sequence[str], encoding: str | None = None) -> Table:
    """One row, with a column for each word. Of an .eml file only the body is read, as in the course."""
    if path.is_file() and path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path.name} is over {MAX_BYTES:,} bytes, which is the limit for an email.")
    text = _body(path) if path.suffix.lower() == ".eml" else files.text_of(path, encoding)
    found = set(email_words(text))
    if not (count := len(found.intersection(vocabulary))):
        raise InputError(f"{path.name} has none of the vocabulary's words, so it cannot be judged. Is it an email?")
    columns = {word: np.array([float(word in found)]) for word in vocabulary}
    note = f"Read {path.name} as an email, which has {count:,} of the vocabulary's {len(vocabulary):,} words."
    return Table(path.name, dict(columns), has_header=True, notes=(note,))


def _body(path: Path) -> str:
    from email import message_from_bytes, policy

    with files.naming_damage(path.name, ".eml"):
        message = message_from_bytes(bytes(files.contents(path)[0]), policy=policy.default)
        body = message.get_body(preferencelist=("plain", "html"))
        return "" if body is None else body.get_content()
