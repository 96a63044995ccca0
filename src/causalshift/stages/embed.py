"""The embed stage: run a frozen backbone once for all fits, or store the one that they tune."""

import pandas as pd

from causalshift.config.params import Params
from causalshift.data.store.csv_files import write_csv
from causalshift.data.store.features import describe, read_description
from causalshift.execution.runtime import Runtime
from causalshift.files import atomic_folder
from causalshift.inputs.embed import embed
from causalshift.inputs.kinds.registry import prepared_kind
from causalshift.stages import layout
from causalshift.words import counted, some


def run(params: Params, runtime: Runtime) -> None:
    kind = prepared_kind(layout.PREPARED)
    with atomic_folder(layout.FEATURES) as out:
        if too_long := embed(kind, kind.store(layout.PREPARED), params.backbone, out, runtime):
            # Only ids and keys are read, of test rows too.
            tables = [
                file for side in ("source", "test") for file in sorted((layout.PREPARED / side).glob("*.parquet"))
            ]
            rows = pd.concat([pd.read_parquet(file, columns=["id", "key"]) for file in tables])
            ids, described = rows[rows["key"].isin(too_long)].drop_duplicates("id")[["id"]], read_description(out)
            write_csv(ids, out / "too-long.csv")
            note = (
                f"Cut to {described['max_tokens']} tokens (backbone.max_tokens, or the encoder's own limit): "
                f"{counted(len(ids), kind.noun)}, such as {some(ids['id'], 3)}. too-long.csv beside the features "
                "lists them."
            )
            runtime.notify(note)
            describe(out, **described, notes=[note])
