"""The result of an audit, and the folder that it is saved as."""

import html
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from causalshift.data.store.csv_files import write_csv
from causalshift.detect.finding import Tested
from causalshift.errors import CausalShiftError
from causalshift.evaluation.audited import Audited
from causalshift.files import SCRATCH, check_parents, read_json, remove, write_json, write_text
from causalshift.reports import audit_answer, audit_page
from causalshift.shipping.folder import checksum

FORMAT = 1
PAGE, RECORD, EXAMPLES = "index.html", "audit.json", "examples.csv"


@dataclass(frozen=True, repr=False, eq=False)
class Audit:
    """What `causalshift.audit` returns. Printing it gives the answer, and a notebook shows its page.

    outcome    found, suspected, none or untestable
    findings   as in audit.json, the strongest first. Each has a `reason` for doubt
    relies_on  what else the model leans on, which is no accusation
    tested     a row for every candidate, with its counts, gap, interval and outcome
    examples   a row for each searched example, indexed by its place in the data
    warnings   what may make the answer wrong
    """

    outcome: str
    findings: list[dict[str, Any]]
    relies_on: list[dict[str, Any]]
    tested: pd.DataFrame
    examples: pd.DataFrame
    warnings: list[str]
    _record: dict[str, Any] = field(default_factory=dict)
    _page: str = ""
    _read: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, audited: Audited) -> "Audit":
        answers = audited.detection.answers()
        record = {
            "outcome": audited.outcome,
            "headline": audit_answer.headline(audited),
            "answer": audit_answer.lines(audited),
            "model": "stand-in" if audited.stand_in else "given",
            "examples": len(audited.examples),
            "accuracy": audited.accuracy,
            "could_miss": audited.detection.missed,
            **answers,
            "warnings": audited.warnings,
            "notes": audited.notes + audited.reading.notes,
            "reading": asdict(audited.reading),
        }
        tested = pd.DataFrame(answers["tested"], columns=list(Tested.model_fields))
        read = [f"{title}: {line}" for title, line in audit_answer.reading_lines(audited)]
        found = answers["findings"], answers["relies_on"], tested, audited.examples, audited.warnings
        return cls(audited.outcome, *found, record, audit_page.page(audited), read)

    def __repr__(self) -> str:
        answer = (f"{title}: {line}" for title, line in self._record["answer"].items())
        warnings = (f"Warning: {each}" for each in self.warnings)
        return "\n".join([self._record["headline"], *answer, *self._read, *warnings])

    @property
    def reading(self) -> dict[str, Any]:
        """How the data and the predictions were read, as in audit.json."""
        return dict(self._record["reading"])

    def _repr_html_(self) -> str:
        style = "width: 100%; height: 44rem; border: 0; background: white"
        return f'<iframe sandbox title="causalshift audit" style="{style}" srcdoc="{html.escape(self._page)}"></iframe>'

    def save(self, folder: str | os.PathLike[str]) -> Path:
        """Write index.html, audit.json and examples.csv, and return the page's path. Only an earlier audit's files are
        ever replaced.
        """
        if not isinstance(folder, str | os.PathLike):
            raise CausalShiftError(f"An audit is saved to a folder's path, and this is {type(folder).__name__}.")
        check_destination(folder := Path(folder).expanduser())
        remove(scratch := folder / f"{SCRATCH}audit")
        try:
            write_text(scratch / PAGE, self._page)
            write_csv(self.examples.round(6), scratch / EXAMPLES, bom=True)
            files = {name: checksum(scratch / name) for name in (PAGE, EXAMPLES)}
            write_json(scratch / RECORD, {"format": FORMAT, **self._record, "files": files})
            # In this order, a kill leaves only files that the record there vouches for.
            for name in (PAGE, EXAMPLES):
                (folder / name).unlink(missing_ok=True)
            for name in (RECORD, PAGE, EXAMPLES):
                os.replace(scratch / name, folder / name)
        finally:
            remove(scratch)
        return folder / PAGE


def check_destination(folder: Path) -> None:
    check_parents(folder / RECORD)
    listed: Any = {}
    if os.path.lexists(folder / RECORD):
        try:
            listed = read_json(folder / RECORD, FORMAT).get("files")
        except CausalShiftError:
            listed = None
    foreign = [] if isinstance(listed, dict) and (PAGE in listed or not (folder / RECORD).exists()) else [RECORD]
    for path in (folder / PAGE, folder / EXAMPLES):
        if not foreign and os.path.lexists(path) and (not path.is_file() or checksum(path) != listed.get(path.name)):
            foreign.append(path.name)
    if foreign:
        raise CausalShiftError(
            f"{folder / foreign[0]} was not written by an audit, or was changed since. Move it, or name another folder."
        )
