"""What a check of deployment data comes to, for a page and its files."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from causalshift.core.column_names import names_an_id
from causalshift.data.store.arrays import Store
from causalshift.data.store.prepared import META
from causalshift.deployment.check import Check
from causalshift.inputs.kinds.base import Kind

# So many labels are asked for first.
TO_LABEL = 50


@dataclass(frozen=True)
class Checked:
    """The deployment's `rows` have their ids and keys. `columns` are an array's, and `said` says whose the predictions
    are. `how_to_label` is the sentence on giving labels back, where they can be.
    """

    check: Check
    classes: Sequence[str]
    rows: pd.DataFrame
    kind: Kind
    originals: Store
    columns: Sequence[str] = ()
    how_to_label: str = ""
    predictions: np.ndarray | None = None

    @property
    def answers(self) -> np.ndarray:
        """Each row's predicted class by name, or its number."""
        if self.predictions is not None:
            return self.predictions
        if self.check.error:
            return self.check.table["prediction"].to_numpy()
        return np.array(self.classes, object)[self.check.table["prediction"]]

    @property
    def table(self) -> pd.DataFrame:
        """A row for each example, indexed by its place in the data. It has the data's own ids, if there are any."""
        table = self.check.table.assign(prediction=self.answers).set_axis(self.rows.index)
        places = self.rows["place"].astype(int).to_numpy() if "place" in self.rows else np.arange(len(table))
        ids = self.rows[["id"]]
        for column in (name for name in self.rows if name.startswith(META)):
            name = column.removeprefix(META)
            if names_an_id(name) and self.rows[column].is_unique:
                ids = ids.assign(**{"id" if name.casefold() == "id" else name: self.rows[column]})
        return pd.concat([ids, table], axis=1).set_axis(places)


def recorded(check: Check | None) -> dict[str, Any]:
    """As audit.json and verdict.json hold it."""
    if check is None:
        return {"forecast": None, "deployment": None}
    links = [
        {"name": cue.name, "words": cue.words, **cue.deployment.model_dump(mode="json")}
        for cue in check.deployed.links
        if cue.deployment
    ]
    deployed = check.deployed.model_dump(mode="json", exclude={"links"}) | {"links": links}
    return {"forecast": check.answer.model_dump(mode="json"), "deployment": deployed}
