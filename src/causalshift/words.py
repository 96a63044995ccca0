"""How a message lists and counts things."""

from collections.abc import Iterable


def some(names: Iterable[str], most: int = 8) -> str:
    """A list for a message: 'a', 'b' and 3 more."""
    names = list(names)
    shown = ", ".join(repr(name) for name in names[:most])
    return f"{shown} and {len(names) - most:,} more" if len(names) > most else shown


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "es" if noun.endswith("s") else "s")
