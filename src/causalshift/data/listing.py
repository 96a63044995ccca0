"""List a source by its kind, with one spelling for each domain."""

from collections.abc import Mapping

from causalshift.config.data import TEXT_ROLES, DataOptions
from causalshift.data.examples import Examples
from causalshift.data.kind import Reader
from causalshift.data.leaks import identities
from causalshift.data.names import ONE_DOMAIN, merged_spellings, respell, usual_spellings
from causalshift.data.readers.columns import MissingColumn


def list_examples(kind: Reader, options: DataOptions, *, labelled: bool = True) -> Examples:
    return with_one_spelling(kind.listed(options, labelled))


def with_one_spelling(examples: Examples) -> Examples:
    rows = examples.rows
    if "domain" not in rows:
        rows["domain"] = ONE_DOMAIN
    # Labels are respelt in each split, by its source rows alone.
    for role, what in (("domain", "domain"), ("together", "value of data.columns.together")):
        if role in rows:
            # Among many thousands of claims some always differ by a capital, and keeping those together is harmless.
            if role == "domain" or not examples.fields:
                examples.notes += merged_spellings(rows[role], what)
            rows[role] = respell(rows[role], usual_spellings(rows[role]))
    if "together" in rows:
        alike = identities(rows["together"])
        first = rows["together"].groupby(alike).transform("min")
        if (respelt := rows["together"] != first).any():
            examples.notes.append(
                f"Ids that are the same number were read as one value of data.columns.together, such as "
                f"{rows['together'][respelt].iloc[0]!r} and {first[respelt].iloc[0]!r}."
            )
        rows["together"] = first
    examples.rows = rows.astype(str)
    return examples


def list_like(kind: Reader, options: DataOptions, trained_on: Mapping[str, str], *, labelled: bool = True) -> Examples:
    """List other data than the training data, by that data's column names where it has them and none is given."""
    given = options.columns.model_dump(exclude_none=True)
    borrowed = {role: name for role, name in trained_on.items() if role not in given}
    while True:
        try:
            columns = options.columns.model_copy(update=borrowed)
            return list_examples(kind, options.model_copy(update={"columns": columns}), labelled=labelled)
        except MissingColumn as missing:
            if missing.role not in borrowed:
                raise
            for role in TEXT_ROLES if missing.role in TEXT_ROLES else (missing.role,):
                borrowed.pop(role, None)
