"""How a message lists and counts things."""

import json
import shlex
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from pathlib import Path

# In summary.txt, the line at which a terminal stops.
IN_FULL = "== Every method, the reasons, and other commands =="


def some(names: Iterable[str], most: int = 8) -> str:
    """A list for a message: 'a', 'b' and 3 more."""
    names = list(names)
    shown = ", ".join(repr(name) for name in names[:most])
    return f"{shown} and {len(names) - most:,} more" if len(names) > most else shown


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "es" if noun.endswith("s") else "s")


def figure(number: float) -> str:
    """In a target's own units: three digits that matter, or a whole number."""
    return f"{number:,.0f}" if 100 <= abs(number) < 1e12 else f"{number:.3g}"


def unreadable_list(faults: Sequence[str], unit: str, most: int | None) -> str:
    shown = faults[:most]
    more = [f"and {rest:,} more"] if (rest := len(faults) - len(shown)) else []
    return "\n  ".join([f"Cannot read {counted(len(faults), unit)}:", *shown, *more])


def short_name(name: str) -> str:
    """A model's name, without this machine's folders."""
    return Path(name).name if Path(name).is_absolute() else name


def repro_with(key: str, value: object) -> str:
    """The command that sets a key of params.yaml and runs the pipeline. JSON is YAML, and keeps a name a string."""
    return shlex.join(["causalshift", "repro", "-S", f"{key}={json.dumps(value, ensure_ascii=False)}"])


def interleaved(lists: Iterable[Sequence[str]]) -> list[str]:
    """The first of each, then the second of each, and so on."""
    return [word for words in zip_longest(*lists) for word in words if word]
