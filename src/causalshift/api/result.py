"""The result of an audit, and the folder that it is saved as."""

import html
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from causalshift.api.gathering import Gathered, gathered
from causalshift.api.removing import Removal
from causalshift.data.forms import copied
from causalshift.data.store.csv_files import write_csv
from causalshift.detect.finding import Tested
from causalshift.errors import CausalShiftError
from causalshift.evaluation.audited import Audited
from causalshift.files import SCRATCH, check_parents, read_json, remove, write_json, write_text
from causalshift.mitigate.weights import group_codes
from causalshift.shipping.folder import checksum

FORMAT = 1
PAGE, RECORD, EXAMPLES, DEPLOYMENT = "index.html", "audit.json", "examples.csv", "deployment.csv"


@dataclass(frozen=True, repr=False, eq=False)
class Audit:
    """What `causalshift.audit` returns. Printing it gives the answer, and a notebook shows its page.

    outcome    found, suspected, none or untestable
    findings   as in audit.json, the strongest first. Each has a `reason` for doubt
    relies_on  what else the model leans on, which is no accusation
    tested     a row for every candidate, with its counts, gap, interval and outcome
    examples   a row for each searched example, indexed by its place in the data
    warnings   what may make the answer wrong
    asked      what each edit of the input did to a model that can be called
    comparison with an earlier model, how each finding changed and what that cost

    For training, with an entry for each row of the data:

    groups         a code for each class and value of what was found, or -1 for a row that was not searched
    sample_weight  with mean 1, under which what was found says nothing of the class

    With deployment data, and otherwise None:

    forecast    the `accuracy` to expect there from 0 to 1, or a number's mean `error`, with `low` and `high`
    deployment  a row for each of its examples, with the `prediction`, its `chance_right` and the `label_rank`
    """

    outcome: str
    findings: list[dict[str, Any]]
    relies_on: list[dict[str, Any]]
    tested: pd.DataFrame
    examples: pd.DataFrame
    warnings: list[str]
    groups: np.ndarray
    sample_weight: np.ndarray
    asked: list[dict[str, Any]]
    comparison: dict[str, Any] | None = None
    forecast: dict[str, Any] | None = None
    deployment: pd.DataFrame | None = None
    _record: dict[str, Any] = field(default_factory=dict)
    _page: str = ""
    _text: str = ""
    _removal: Removal = field(default_factory=Removal)
    _to_label: Sequence[str] = ("label",)

    @classmethod
    def of(cls, parts: Sequence[Audited], places: np.ndarray, count: int) -> "Audit":
        """Of each target. The searched examples are at `places` among so many rows."""
        found, weighted = gathered(parts), [each.weights for each in parts if each.weights is not None]
        groups, weights = np.full(count, -1), np.ones(count)
        # Of several labels, those with a finding part the rows.
        parting = [each for each in parts if each.weights is not None or not each.target]
        groups[places] = group_codes(
            [np.zeros(len(places), int), *(codes for each in parting for codes in each.groups)]
        )
        weights[places] = np.mean(weighted, 0) if weighted else 1
        examples = found.examples.set_axis(places)
        removal = Removal.of([finding for each in parts for finding in each.detection.findings])
        result = replace(cls.of_gathered(found), examples=examples, groups=groups, sample_weight=weights)
        return replace(result, _removal=removal, _to_label=[each.target or "label" for each in parts])

    @classmethod
    def of_gathered(cls, found: Gathered) -> "Audit":
        record = found.record
        lines = [record["headline"], *(f"{title}: {line}" for title, line in [*record["answer"].items(), *found.read])]
        lines += [f"Warning: {each}" for each in record["warnings"]]
        tested = pd.DataFrame(record["tested"], columns=None if record["tested"] else list(Tested.model_fields))
        unused = [name for name in ("contradicting_error", "others_error") if tested[name].isna().all()]
        return cls(
            record["outcome"],
            record["findings"],
            record["relies_on"],
            tested.drop(columns=unused),
            found.examples,
            record["warnings"],
            np.zeros(0, int),
            np.zeros(0),
            record.get("asked", []),
            record.get("comparison"),
            record["forecast"],
            found.deployment,
            record,
            found.page,
            "\n".join([*found.first, *[""] * bool(found.first), *lines]),
        )

    def cleaned(self, X: Any) -> Any:
        """A copy of X, or of other data like it, without the columns and phrases that were found to be shortcuts."""
        return self._removal(X) if self._removal.names else copied(X)

    def __repr__(self) -> str:
        return self._text

    @property
    def reading(self) -> dict[str, Any]:
        """How the data and the predictions were read, as in audit.json."""
        return dict(self._record["reading"])

    def _repr_html_(self) -> str:
        style = "width: 100%; height: 44rem; border: 0; background: white"
        return f'<iframe sandbox title="causalshift audit" style="{style}" srcdoc="{html.escape(self._page)}"></iframe>'

    def save(self, folder: str | os.PathLike[str]) -> Path:
        """Write index.html, audit.json, examples.csv and any deployment.csv, and return the page's path. Only an
        earlier audit's files are ever replaced.
        """
        if not isinstance(folder, str | os.PathLike):
            raise CausalShiftError(f"An audit is saved to a folder's path, and this is {type(folder).__name__}.")
        replaced = check_destination(folder := Path(folder).expanduser(), self.deployment is not None)
        remove(scratch := folder / f"{SCRATCH}audit")
        try:
            write_text(scratch / PAGE, self._page)
            tables = {}
            if len(places := self.examples.index):
                own = {"group": self.groups[places], "sample_weight": self.sample_weight[places]}
                tables[EXAMPLES] = self.examples.assign(**own)
            if self.deployment is not None:
                empty = {name: "" for name in self._to_label if name not in self.deployment}
                tables[DEPLOYMENT] = self.deployment.assign(**empty)
            for name, table in tables.items():
                write_csv(_rounded(table), scratch / name, bom=True)
            files = {name: checksum(scratch / name) for name in (PAGE, *tables)}
            write_json(scratch / RECORD, {"format": FORMAT, **self._record, "files": files})
            # In this order, a kill leaves only files that the record there vouches for.
            for name in replaced:
                (folder / name).unlink(missing_ok=True)
            for name in (RECORD, *files):
                os.replace(scratch / name, folder / name)
        finally:
            remove(scratch)
        return folder / PAGE


def _rounded(table: pd.DataFrame) -> pd.DataFrame:
    """A numeric target may be far smaller than a millionth."""
    return table.round({name: 6 for name in table if name not in ("label", "prediction", "expected_error")})


def check_destination(folder: Path, with_deployment: bool = False) -> list[str]:
    """Returns the files that a new audit there replaces. A deployment.csv that the user has filled in is never one."""
    check_parents(folder / RECORD)
    listed: Any = {}
    if os.path.lexists(folder / RECORD):
        try:
            listed = read_json(folder / RECORD, FORMAT).get("files")
        except CausalShiftError:
            listed = None
    foreign = [] if isinstance(listed, dict) and (PAGE in listed or not (folder / RECORD).exists()) else [RECORD]
    names = [PAGE, EXAMPLES, *([DEPLOYMENT] if with_deployment or DEPLOYMENT in (listed or ()) else [])]
    for path in (folder / name for name in names):
        if not foreign and os.path.lexists(path) and (not path.is_file() or checksum(path) != listed.get(path.name)):
            foreign.append(path.name)
    if foreign:
        raise CausalShiftError(
            f"{folder / foreign[0]} was not written by an audit, or was changed since. Move it, or name another folder."
        )
    return names
