"""The verdict."""

from collections.abc import Iterator

from causalshift.evaluation.results import Results
from causalshift.reports.blocks import Panel, Text


def panels(run: Results) -> Iterator[Panel]:
    if run.verdict:
        notes = (Text(note, "note") for note in run.about.get("notes", ()))
        yield Panel("verdict", run.verdict["headline"], [*map(Text, run.verdict["sentences"]), *notes])
