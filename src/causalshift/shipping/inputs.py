"""List what a user asks an export to read, as training read its own data."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np

from causalshift.config.data import DIGITS, PACS, TEXT_ROLES, DataOptions
from causalshift.data.examples import Examples
from causalshift.data.forms import as_labels, native
from causalshift.data.listing import list_like
from causalshift.data.names import ONE_DOMAIN, code
from causalshift.errors import CausalShiftError
from causalshift.shipping.folder import Header


@dataclass(frozen=True)
class Reading:
    """What the user says of the data's layout: the settings of the same names under `data` in params.yaml."""

    columns: Mapping[str, str] = field(default_factory=dict)
    root: str | None = None
    levels: tuple[str, ...] = ()
    labels: str | None = None
    hints: Mapping[str, Any] = field(default_factory=dict)


def list_source(source: Path, header: Header, reading: Reading, *, labelled: bool) -> Examples:
    """List a folder or table, with the column names of the project that made the export if it has those."""
    kind, roles = header.kind, ("path", "vector", "label", "domain") if labelled else ("path", "vector")
    trained_on = {role: column for role, column in header.columns.items() if role in roles}
    trained_on |= dict(zip(TEXT_ROLES, kind.fields, strict=False))
    # As a `data.source`, these two bare words mean the built-in data sets.
    name = f"./{source}" if str(source) in (DIGITS, PACS) else str(source)
    given = asdict(reading)
    options = DataOptions(source=name, names=header.names if labelled else {}, **given.pop("hints"), **given)
    for key in (key for key in kind.foreign_keys if attrgetter(key)(options)):
        flag = key.replace("columns.", "column ").replace("_", "-")
        raise CausalShiftError(f"This model reads {kind.name}, so it takes no --{flag}.")
    examples = _with_remembered_hints(header, options, trained_on, labelled)
    kind.fitted(examples, options)
    return examples


def _with_remembered_hints(
    header: Header, options: DataOptions, trained_on: Mapping[str, str], labelled: bool
) -> Examples:
    """The project's threshold and patterns hold for data that cannot be read, or has other labels, without them."""
    listed = partial(list_like, header.kind, trained_on=trained_on, labelled=labelled)
    hints = {key: value for key, value in header.hints.hints.items() if labelled or key == "path_pattern"}
    if not hints or options.hints.keys() - {"encoding"}:
        return listed(options)
    try:
        examples = listed(options)
    except CausalShiftError:
        return listed(options.model_copy(update=hints))
    if labelled and not set(map(code, examples.rows["label"].unique())) <= set(map(code, header.classes)):
        with suppress(CausalShiftError):
            examples = listed(options.model_copy(update=hints))
            examples.notes.append(f"Read as in training, with {', '.join(f'{key} {hints[key]!r}' for key in hints)}.")
    return examples


def list_inputs(inputs: Any, header: Header, reading: Reading) -> Examples:
    """All the inputs' examples, in order."""
    return header.kind.gather(native(inputs), partial(list_source, header=header, reading=reading, labelled=False))


def with_labels(pair: Any, header: Header) -> Examples:
    """From (X, y), where X is whatever `predict` takes."""
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise CausalShiftError(f"The data must be a path, or a pair of inputs and labels, not {type(pair).__name__}.")
    examples, labels = list_inputs(pair[0], header, Reading()), np.array(as_labels(pair[1], "The labels"), object)
    if labels.shape != (len(examples),):
        raise CausalShiftError(
            f"There are {len(examples):,} inputs, and their labels have the shape {[*labels.shape]}."
        )
    examples.rows = examples.rows.assign(label=list(map(str, labels)), domain=ONE_DOMAIN)
    return examples
