"""How a summary spells a value."""

from typing import Any


def number(value: Any, digits: int = 6) -> str:
    if isinstance(value, list):
        return f"[{', '.join(number(item, digits) for item in value)}]"
    if isinstance(value, float):
        return f"{value:.{digits}g}"
    return "-" if value is None else f"{value:,}" if type(value) is int else str(value)
