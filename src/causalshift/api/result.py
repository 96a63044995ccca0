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
from causalshift.evaluation.checked import Checked, recorded
from causalshift.files import SCRATCH, check_parents, read_json, remove, write_json, write_text
from causalshift.reports import audit_answer, audit_page, deployment_words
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

    With deployment data, and otherwise None:

    forecast    the `accuracy` to expect there, with `low` and `high`, from 0 to 1
    deployment  a row for each of its examples, with the `prediction`, its `chance_right` and the `label_rank`
    """

    outcome: str
    findings: list[dict[str, Any]]
    relies_on: list[dict[str, Any]]
    tested: pd.DataFrame
    examples: pd.DataFrame
    warnings: list[str]
    forecast: dict[str, Any] | None = None
    deployment: pd.DataFrame | None = None
    _record: dict[str, Any] = field(default_factory=dict)
    _page: str = ""
    _text: str = ""

    @classmethod
    def of(cls, audited: Audited) -> "Audit":
        checked = audited.checked
        record = {
            "outcome": audited.outcome,
            "headline": audit_answer.headline(audited),
            "answer": audit_answer.lines(audited),
            "model": "stand-in" if audited.stand_in else "given",
            "examples": len(audited.examples),
            "accuracy": audited.accuracy,
            "could_miss": audited.detection.missed,
            **audited.detection.answers(),
            **recorded(checked.check if checked else None),
            "warnings": audited.warnings,
            "notes": audited.notes + audited.reading.notes,
            "reading": asdict(audited.reading),
        }
        return cls.of_record(
            record, audit_page.page(audited), audited.examples, checked, audit_answer.reading_lines(audited)
        )

    @classmethod
    def of_record(
        cls,
        record: dict[str, Any],
        page: str,
        examples: pd.DataFrame,
        checked: Checked | None,
        read: list[tuple[str, str]],
    ) -> "Audit":
        """From audit.json's content. The lines that say how the data was `read` are printed after the answer."""
        lines = [record["headline"], *(f"{title}: {line}" for title, line in [*record["answer"].items(), *read])]
        lines += [f"Warning: {each}" for each in record["warnings"]]
        if checked:
            first = deployment_words.lines(checked.check, checked.how_to_label).items()
            lines[:0] = [deployment_words.forecast(checked.check), *(f"{title}: {line}" for title, line in first), ""]
        tested = pd.DataFrame(record["tested"], columns=list(Tested.model_fields))
        found = record["findings"], record["relies_on"], tested, examples, record["warnings"]
        there = record["forecast"], checked.table if checked else None
        return cls(record["outcome"], *found, *there, record, page, "\n".join(lines))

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
            tables = {EXAMPLES: self.examples} if len(self.examples) else {}
            if self.deployment is not None:
                tables[DEPLOYMENT] = self.deployment.assign(label="")
            for name, table in tables.items():
                write_csv(table.round(6), scratch / name, bom=True)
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
