"""List deployment data as the labelled data was read. Whatever could be a label is dropped at once."""

from collections.abc import Collection

import pandas as pd

from causalshift.config.data import TEXT_ROLES, DataOptions
from causalshift.core.column_names import names_an_id
from causalshift.data.examples import WARNING, Examples
from causalshift.data.kind import Reader
from causalshift.data.listing import list_like
from causalshift.data.readers.columns import column_key
from causalshift.data.readers.paths import existing
from causalshift.data.store.prepared import META
from causalshift.errors import CausalShiftError
from causalshift.words import some

# The fewest different examples, on either side of a check.
MIN_ROWS = 30
COPIES = f"{WARNING}The deployment data holds copies"


def list_unlabelled(kind: Reader, path: str, like: DataOptions, key: str) -> Examples:
    """By the column names and the encoding of the data that it is `like`, where they fit. Messages call it `key`."""
    source = existing(path, key)
    trained_on = like.columns.model_dump(exclude_none=True, include={"path", "vector"})
    trained_on |= dict(zip(TEXT_ROLES, kind.fields, strict=False))
    own = DataOptions(source=str(source.absolute()), encoding=like.encoding, path_pattern=like.path_pattern)
    examples = list_like(kind, own, trained_on, labelled=False)
    kind.fitted(examples, own.model_copy(update={"source": path}))
    return examples


def without_labels(examples: Examples, known: Collection[str]) -> Examples:
    """With only its ids, and those columns that the labelled data has as inputs or metadata: the `known` ones."""
    spelt = {column_key(name): name for name in known if name.startswith(META)}
    rows = examples.rows.rename(columns=lambda name: name if name in known else spelt.get(column_key(name), name))
    rows = rows.loc[:, ~rows.columns.duplicated()]
    kept = [name for name in rows if name.startswith(META) and (name in known or names_an_id(name.removeprefix(META)))]
    examples.rows = rows[["id", *kept]].assign(domain="deployment")
    return examples


def require_rows(count: int, what: str) -> None:
    if count < MIN_ROWS:
        raise CausalShiftError(
            f"{what} has too few different rows: {count:,}, where a check of deployment data needs at least "
            f"{MIN_ROWS}. A few hundred say much more."
        )


def copies_warning(
    kind: Reader, labelled: Examples, known: pd.Series, examples: Examples, rows: pd.DataFrame
) -> list[str]:
    """For the deployment's `examples`, whose readable `rows` have keys, and the `labelled` ones with the `known` keys.

    Short rows of a table are often equal by chance, and there only far more copies than its own count.
    """
    own = rows["key"]
    if not kind.equal_are_copies:
        known, own = (pd.Series(map(kind.key, each.items()), dtype=object) for each in (labelled, examples))
    copies, usual = own.isin(known).to_numpy(), float(known.duplicated(keep=False).mean())
    if not copies.any() or (usual > 0.02 and copies.mean() <= 1.5 * usual + 0.05):
        return []
    return [
        f"{COPIES} of training or validation examples: {copies.sum():,} of its "
        f"{len(rows):,} ({some(rows['id'][copies], 3)}). They make the forecast too hopeful, so remove them."
    ]
