"""The verdict."""

from collections.abc import Iterator
from typing import Any

from causalshift.evaluation.results import Results
from causalshift.reports.blocks import Panel, Text


def panels(run: Results) -> Iterator[Panel]:
    if run.verdict:
        verdict, notes = run.verdict, (Text(note, "note") for note in run.about.get("notes", ()))
        offers = (Text(f"{purpose}: `{command}`", "note") for purpose, command in verdict["commands"].items())
        yield Panel("verdict", verdict["headline"], [*opening(verdict), *offers])
        yield Panel("reasons", "Why this verdict", [*map(Text, verdict["sentences"]), *notes])


def opening(verdict: dict[str, Any]) -> list[Text]:
    warnings = (Text(warning, "warning", "Warning") for warning in verdict["warnings"])
    return [*(Text(line, title=title) for title, line in verdict["answer"].items()), *warnings]
