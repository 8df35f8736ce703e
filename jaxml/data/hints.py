"""What is known of a table before it is read: what the user states, or what the training table was like."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from jaxml.data.names import default_names, match
from jaxml.errors import InputError, counted, listed


@dataclass(frozen=True)
class Conventions:
    """How a table was written. They are saved with a model, so that later files are read alike."""

    code_page: str | None = None  # the encoding of a file that was not in Unicode
    missing_values: tuple[str | float, ...] = ()  # stated, for every column
    missing_codes: dict[str, tuple[float, ...]] = field(default_factory=dict)  # found, each in its own column
    vocabulary: tuple[str, ...] = ()  # the words that its columns stand for, so that a raw email can be read as a row


@dataclass(frozen=True)
class ColumnHints:
    orders: tuple[tuple[str, ...], ...] = ()  # the lists of columns that it may hold if it has no header, best first
    text: tuple[str, ...] = ()  # the columns to keep as text
    conventions: Conventions = field(default_factory=Conventions)

    def names_for(self, width: int, source: str) -> tuple[str, ...]:
        """The names of a table that has no header."""
        if not self.orders:
            return default_names(width)
        for order in self.orders:
            if len(order) == width:
                return order
        wanted = " or ".join(f"{len(order)} ({listed(order)})" for order in dict.fromkeys(self.orders))
        raise InputError(
            f"{source} has {counted(width, 'column')} and no header, but {wanted} are expected. "
            "Give one column for each name, in that order, or add a header."
        )

    def text_among(self, names: Sequence[str]) -> set[str | None]:
        """The columns to keep as text, as the table spells them."""
        return {match(name, names) for name in self.text}

    def with_usual_marks(self, row: list[str]) -> list[str]:
        """A row with NA for each stated mark of a missing cell, so that the mark is not taken for a word."""
        return ["NA" if cell and cell.strip() in self.conventions.missing_values else cell for cell in row]
