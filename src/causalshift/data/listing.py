"""List a source by its kind, with one spelling for each domain."""

import json
from collections.abc import Mapping

from causalshift.config.data import TEXT_ROLES, DataOptions
from causalshift.data.examples import WARNING, Examples, target_names
from causalshift.data.kind import Reader
from causalshift.data.leaks import identities
from causalshift.data.names import ONE_DOMAIN, merged_spellings, near_twins, respell, usual_spellings
from causalshift.data.readers.columns import MissingColumn
from causalshift.data.readers.targets import refuse_if_numbers
from causalshift.errors import CausalShiftError
from causalshift.words import some

MOST_TWINS = 5


def list_examples(kind: Reader, options: DataOptions, *, labelled: bool = True, ask: bool = True) -> Examples:
    """A project or an export does not `ask` between two readings. It keeps the first, with a warning."""
    examples = kind.listed(options, labelled)
    if ask and examples.questions:
        raise CausalShiftError(" ".join(examples.questions))
    if ask and not options.task and "label" in examples.rows:
        refuse_if_numbers(examples.rows["label"], options.source)
    return with_one_spelling(examples)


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
    if "label" in rows and not target_names(rows) and (twins := near_twins(examples.rows["label"].unique())):
        examples.notes.append(_twins_warning(twins))
    return examples


def _twins_warning(twins: list[list[str]]) -> str:
    shown = twins[:MOST_TWINS]
    joined = {name: min(each, key=len) for each in shown for name in each if name != min(each, key=len)}
    more = "; ..." * (len(twins) > len(shown))
    return (
        f"{WARNING}These are separate classes, though they are nearly the same name or the same number: "
        f"{'; '.join(map(some, shown))}{more}. If they are one, spell them alike, or in a project set data.names to "
        f"{json.dumps({'label': joined}, ensure_ascii=False)}."
    )


def list_like(kind: Reader, options: DataOptions, trained_on: Mapping[str, str], *, labelled: bool = True) -> Examples:
    """List other data than the training data, by that data's column names where it has them and none is given."""
    given = options.columns.model_dump(exclude_none=True)
    borrowed = {role: name for role, name in trained_on.items() if role not in given}
    while True:
        try:
            columns = options.columns.model_copy(update=borrowed)
            return list_examples(kind, options.model_copy(update={"columns": columns}), labelled=labelled, ask=False)
        except MissingColumn as missing:
            if missing.role not in borrowed:
                raise
            for role in TEXT_ROLES if missing.role in TEXT_ROLES else (missing.role,):
                borrowed.pop(role, None)
