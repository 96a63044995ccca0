"""Refuse a column or a bias that the data lacks, before any stage after `prepare` does its work."""

import pandas as pd
import pyarrow.parquet as pq

from causalshift.bias.named_biases import named_bias
from causalshift.config.params import Params
from causalshift.config.training import INFERRED
from causalshift.data.store.prepared import META, column, read_splits
from causalshift.errors import CausalShiftError
from causalshift.inputs.kinds.registry import prepared_kind
from causalshift.inputs.names import check_names
from causalshift.stages import layout


def check_columns(params: Params) -> None:
    for bias in params.biases:
        named_bias(bias, prepared_kind(layout.PREPARED))
    named = {
        "train.groups": params.train.groups,
        "evaluate.groups": params.evaluate.groups,
        "environments.columns": params.environments.columns,
    }
    for name, entry in params.compared.items():
        named[f"compare.{name}.train.groups"] = tuple(each for each in entry.groups if each not in INFERRED)
    table = layout.PREPARED / "source" / f"{read_splits(layout.PREPARED)[0].folder}.parquet"
    rows = pd.DataFrame(columns=pq.read_schema(table).names)
    for name in set(params.inferred) & {stored.removeprefix(META) for stored in rows}:
        raise CausalShiftError(
            f"The data has a column {name!r}, and under compare that name means inferred environments. Rename it."
        )
    _check_overrides(params, [stored.removeprefix(META) for stored in rows if stored.startswith(META)])
    for key, names in named.items():
        for name in names:
            try:
                found = column(rows, name)
            except CausalShiftError as error:
                raise CausalShiftError(f"params.yaml: {key}: {error}") from error
            if key == "environments.columns" and found.name == "label":
                raise CausalShiftError(f"params.yaml: {key}: the label cannot be an environment. Name another column.")


def _check_overrides(params: Params, columns: list[str]) -> None:
    known, kind = (
        [*columns, "domain", *params.biases, "+".join(params.environments.columns)],
        prepared_kind(layout.PREPARED),
    )
    for key in ("keep", "force"):
        names, where = getattr(params.findings, key), f"params.yaml: findings.{key}"
        check_names(names, where, list(filter(None, known)), kind)
