"""An audit's answer in words."""

from typing import Any

from causalshift.evaluation.audited import Audited
from causalshift.stats.metrics import Z

NO_NAME = "No name fits: look at the examples."


def called(end: dict[str, Any], other: dict[str, Any]) -> str:
    """One end of a finding."""
    if end["words"]:
        return ", ".join(end["words"][:3])
    return f"no {', '.join(other['words'][:3])}" if other["words"] else str(end["state"])


def effect(run: Audited, finding: dict[str, Any]) -> str:
    usual, rare, who = finding["usual"], finding["rare"], "The stand-in model" if run.stand_in else "Your model"
    figures = [
        f"{end['right'] / end['examples']:.0%}" if end["examples"] else "an unknown share" for end in (usual, rare)
    ]
    return (
        f"{who} gets {figures[0]} of class {finding['class']!r} right with [{called(usual, rare)}], and {figures[1]} "
        f"with [{called(rare, usual)}]."
    )


def headline(run: Audited) -> str:
    if not run.findings:
        return "No shortcut was found." if run.outcome == "none" else "No shortcut could be tested."
    opening = "There is a shortcut." if run.outcome == "found" else "A shortcut is suspected."
    return f"{opening} {effect(run, run.findings[0])}"


def sureness(finding: dict[str, Any]) -> str:
    low, high = (100 * (finding["gap"] + side * Z * finding["error"]) for side in (-1, 1))
    return (
        f"{'Confident' if finding['outcome'] == 'found' else 'Not enough to act on'}. {finding['contradicting']:,} "
        f"examples contradict {finding['name']}, and accuracy on them is {100 * finding['gap']:.0f} points lower than "
        f"on the rest of their classes ({low:.0f} to {min(high, 100):.0f})."
    )


def lines(run: Audited) -> dict[str, str]:
    """Those that follow the headline, by their titles."""
    model = f"It gets {run.accuracy:.1%} of {len(run.examples):,} examples right."
    if run.stand_in:
        model = f"None was given, so a linear head stands in, tested on rows that it did not train on. {model}"
    if not run.findings:
        if run.outcome == "untestable":
            advice = "Add examples that the model has not seen, above all those that break the pattern you suspect."
            return {"Model": model, "Why": run.notes[0], "Next": advice}
        sure = (
            f"A shortcut worth under about {100 * (run.missed or 0):.0f} points could have been missed. So could one "
            "that no example contradicts, or one that varies by degrees."
        )
        return {"Model": model, "How sure": sure, "Next": "If you suspect a cue, add it as a column of metadata."}
    first, *others = run.findings
    said = {"Model": model, "How sure": sureness(first)} | ({} if first["words"] else {"Name": NO_NAME})
    if others:
        said["Also"] = "; ".join(f"{each['name']} ({each['outcome']})" for each in others) + "."
    return said | {"Next": _next(run, first)}


def _next(run: Audited, finding: dict[str, Any]) -> str:
    if run.command:
        train = f"run `{run.command}`, then `causalshift repro` in that folder"
    else:
        train = "use causalshift.RobustClassifier" if run.kind.audited_with == "none" else "see `causalshift init -h`"
    trial = (
        "" if finding["repaired"] is None else f" In a trial, a repair got {finding['repaired']:.0%} of those right."
    )
    return (
        f"Look at the examples. Unless the cue is fair evidence of the class, collect more of class "
        f"{finding['class']!r} with [{called(finding['rare'], finding['usual'])}]: you have "
        f"{finding['contradicting_in_class']:,}.{trial} To train a repaired model, {train}."
    )
