"""Names of classes, domains and parts: when two spellings are one name, and how a message lists them."""

import re
import unicodedata
from collections.abc import Iterable, Mapping

import pandas as pd

from causalshift.errors import CausalShiftError
from causalshift.words import some

ONE_DOMAIN = "all"
PARTS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev", "crossval"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
MOST_MERGED = 20
_JOINER = re.compile(r"(?<=[^\W\d])[ _-]+(?=\w)|(?<=\w)[ _-]+(?=[^\W\d])|(?<=\W) | (?=\W)")
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\u2060\u00ad"))


def encodable(text: str) -> str:
    """The text with the bytes that a file name could not decode spelt out, so that it can be stored."""
    return text.encode("utf-8", "backslashreplace").decode()


def tidy(text: str) -> str:
    """Composed accents, single spaces, and nothing invisible."""
    return " ".join(unicodedata.normalize("NFC", encodable(text).translate(_INVISIBLE)).split())


def fold(text: str) -> str:
    """What all spellings of a name have in common."""
    return tidy(text).casefold()


def code(value: str) -> str:
    """A code as it was before a program took it for a number and saved 1 as 1.0."""
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", fold(value))


def renamed(values: pd.Series, names: Mapping[str, str]) -> pd.Series:
    """Under their new `names`. A key that is spelt exactly as a value wins over one that is merely the same name."""
    alike: dict[str, set[str]] = {}
    for old, new in names.items():
        alike.setdefault(fold(old), set()).add(new)
    exact = {tidy(old): new for old, new in names.items()}

    def name(old: str) -> str:
        if tidy(old) in exact:
            return exact[tidy(old)]
        if len(new := alike.get(fold(old)) or alike.get(code(old)) or {old}) > 1:
            raise CausalShiftError(
                f"The value {old!r} could become {some(sorted(new))}. Give it a new name of its own."
            )
        return next(iter(new))

    return values.map({old: name(old) for old in values.unique().tolist()})


def part_of(name: str) -> tuple[str, str | None]:
    """A folder's or file's name without its word for a part, and that part: ("seg", "train") for seg_train."""
    words = re.finditer(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)
    known = PARTS | {"trainval": "train"}
    for word in (word for word in words if word[0].lower().removesuffix("set") in known):
        rest = re.sub(r"[\W_]{2,}", "_", f"{name[: word.start()]}_{name[word.end() :]}").strip("_-. ")
        return rest, known[word[0].lower().removesuffix("set")]
    return name, None


def usual_spellings(values: pd.Series) -> dict[str, str]:
    """The commonest tidy spelling of each name, by its folded form."""
    counts = sorted(values.value_counts().items(), key=lambda entry: (entry[1], entry[0]))
    return {fold(spelling): tidy(spelling) for spelling, _ in counts}


def respell(values: pd.Series, spellings: dict[str, str]) -> pd.Series:
    return values.map({value: spellings[fold(value)] for value in values.unique().tolist()}).astype(str)


def merged_spellings(values: pd.Series, what: str) -> list[str]:
    """A note on the names that are spelt in several ways, if any are."""
    spellings: dict[str, list[str]] = {}
    for value in sorted(values.unique().tolist()):
        spellings.setdefault(fold(value), []).append(value)
    merged = [" = ".join(map(repr, each)) for each in spellings.values() if len(each) > 1]
    more = f"; and {len(merged) - MOST_MERGED:,} more" if len(merged) > MOST_MERGED else ""
    return [f"Spellings that were read as one {what}: {'; '.join(merged[:MOST_MERGED])}{more}."] if merged else []


def near_twins(names: Iterable[str]) -> list[list[str]]:
    """The sets of different names that only quotes, closing marks or joiners of words tell apart, or that are one
    number. Signs count, as in A+ and A-.
    """
    twins: dict[str | float, dict[str, str]] = {}
    for name in in_order(names):
        bare = re.sub(r"^b(?=['\"])", "", fold(name)).lstrip("'\"‘“").rstrip(".,;:!'\"’” ")
        key = float(bare) if re.fullmatch(r"[-+]?\d{1,15}(\.\d+)?", bare) else _JOINER.sub("", bare)
        twins.setdefault(key, {}).setdefault(fold(name), name)
    return [list(each.values()) for key, each in twins.items() if key != "" and len(each) > 1]


def in_order(names: Iterable[str]) -> list[str]:
    """Sorted as people expect: any letter case, and 2 before 10."""

    def runs(name: str) -> list[tuple[int, str]]:
        pieces = re.split(r"([0-9]+)", name.casefold())
        return [(len(run.lstrip("0")), run.lstrip("0")) if odd % 2 else (0, run) for odd, run in enumerate(pieces)]

    return sorted(set(names), key=lambda name: (runs(name), name))
