"""The names by which a user can suspect, keep or force a candidate."""

import re
from collections.abc import Sequence

from causalshift.data.readers.provenance import PROPERTIES
from causalshift.detect.columns import MISSING_CODES
from causalshift.detect.finding import PARTED
from causalshift.errors import CausalShiftError, suggest
from causalshift.inputs.kinds.base import Kind
from causalshift.words import some


def check_names(names: Sequence[str], where: str, columns: Sequence[str], kind: Kind) -> None:
    """Refuse, before anything is embedded, a name that no candidate can have. In texts any phrase may be one."""
    known = [*columns, *(PROPERTIES if kind.pictured else ())]
    column = "|".join([*map(re.escape, known), *[r"x\d+"] * kind.bare_numbers]) or "(?!)"
    forms = [column, f"no ({column})", f"({column})=({'|'.join(map(str, MISSING_CODES))})"]
    if where != "suspect" and kind.name != "table":
        forms.append(r"factor-\d+|inferred(-\d+)?|" + PARTED)
    for name in () if kind.reads_text else names:
        if not any(re.fullmatch(form, name, re.IGNORECASE) for form in forms):
            hint = suggest(name, known) or (f" The data has {some(known, 30)}." if known else "")
            raise CausalShiftError(f"{where}: nothing is called {name!r}.{hint} Write a column's name, or a finding's.")
