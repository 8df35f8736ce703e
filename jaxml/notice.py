"""Something that a user should look into, as data. Code reads its type and fields, and only people read its words."""

import re
from dataclasses import asdict, dataclass
from typing import Any


@dataclass(frozen=True)
class Notice:
    """Each kind of notice is a subclass with fields of its own, whose `__str__` makes the sentences."""

    @property
    def code(self) -> str:
        """The name of its kind, such as "rank_deficient"."""
        return re.sub(r"(?<!^)(?=[A-Z])", "_", type(self).__name__).lower()

    @property
    def fields(self) -> dict[str, Any]:
        return asdict(self)
