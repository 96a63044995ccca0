"""What a column's name says of it."""

import re

_IDENTIFIER = re.compile(
    r"(.* )?(id|uid|uuid|no|nr|key)|index( level \d+)?|row( ?(id|index|names?|number))?|serial( number)?|unnamed \d+|"
)


def words_of(name: str) -> str:
    """Small letters with spaces between the words: "loan id" for LoanId."""
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", name).strip().casefold()


def names_an_id(name: str) -> bool:
    """As LoanId, patient_id and # do."""
    return bool(_IDENTIFIER.fullmatch(words_of(name)))
