"""Findings that were stored in format 1 or 2, in today's form."""

from typing import Any

import pandas as pd

REASONS = {"column": "metadata", "bias": "metadata", "factor": "separable", "inferred": "separable"}


def from_earlier_format(stored: dict[str, Any], table: pd.DataFrame) -> tuple[dict[str, Any], pd.DataFrame]:
    """Those formats kept no counts by class and cue, so their findings have no chart."""
    inferred = stored.get("inferred", not stored["columns"])
    listed = stored.get("shortcuts", [])
    if stored["shortcut"] and not listed:  # format 1 had one cue, and no record of it
        name, against = "+".join(stored["columns"]) or "inferred", table["inferred"] == "contradicts"
        origin = "inferred" if inferred else "column"
        listed = [{"name": name, "origin": origin, "kinds": stored["kinds"], "outcome": "found", "rows": against.sum()}]
        table = table.assign(**{f"cue:{name}": table["cue"], f"contradicts:{name}": against, f"value:{name}": 0.0})
    findings = list(map(_finding, listed))
    found, suspected = (
        [each["name"] for each in findings if each["outcome"] == kind] for kind in ("found", "suspected")
    )
    renamed = {
        "findings": findings,
        "cut_along": found or suspected[:1],
        "tested": [],
        "testable": stored["tested"],
        "overrides": stored.get("rulings", {}),
        "cue_values": stored["kinds"],
        "cue_points_to_class": inferred,
        "few_counterexamples": stored.get("thin", False),
    }
    return stored | renamed, table


def _finding(old: dict[str, Any]) -> dict[str, Any]:
    ruling, words = old.get("ruling"), old.get("words", {})
    named = " vs ".join(", ".join(own[:3]) for own in words.values() if own)
    return old | {
        "about": named or "found by an earlier release",
        "values": old.get("states") or [f"{old['name']}={code}" for code in range(old["kinds"])],
        "outcome": {"forced": "found", "kept": "none"}.get(ruling or "", old["outcome"]),
        "reason": "forced" if ruling == "forced" else REASONS[old["origin"]],
        "contradicting": old["rows"],
        "rare": None,
        "note": " ".join(f"Class {label!r} has {count:,} with {state}." for label, state, count in old.get("rare", ())),
        "error": None,
        "gain_error": old.get("error"),
    }
