"""Refuse a column or a bias that the data lacks, before any stage after `prepare` does its work."""

import pandas as pd
import pyarrow.parquet as pq

from causalshift.bias.named_biases import prepared_bias
from causalshift.config.params import Params
from causalshift.config.training import INFERRED
from causalshift.data.store.prepared import META, column, read_splits
from causalshift.errors import CausalShiftError
from causalshift.stages import layout
from causalshift.training.plan import inferred_in_use


def check_columns(params: Params) -> None:
    for bias in params.biases:
        prepared_bias(bias)
    named = {
        "train.groups": params.train.groups,
        "evaluate.groups": params.evaluate.groups,
        "environments.columns": params.environments.columns,
    }
    for name, method in params.compared.items():
        for groups in (method.train.get("groups", ()), *method.search.train.get("groups", ())):
            listed = groups if isinstance(groups, list | tuple) else [groups]
            key = f"compare.{name}.train.groups"
            named[key] = (*named.get(key, ()), *(str(each) for each in listed if each not in INFERRED))
    table = layout.PREPARED / "source" / f"{read_splits(layout.PREPARED)[0].folder}.parquet"
    rows = pd.DataFrame(columns=pq.read_schema(table).names)
    for name in set(inferred_in_use(params)) & {stored.removeprefix(META) for stored in rows}:
        raise CausalShiftError(
            f"The data has a column {name!r}, and under compare that name means inferred environments. Rename it."
        )
    for key, names in named.items():
        for name in names:
            try:
                found = column(rows, name)
            except CausalShiftError as error:
                raise CausalShiftError(f"params.yaml: {key}: {error}") from error
            if key == "environments.columns" and found.name == "label":
                raise CausalShiftError(f"params.yaml: {key}: the label cannot be an environment. Name another column.")
