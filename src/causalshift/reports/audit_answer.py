"""An audit's answer in a few lines."""

from causalshift.evaluation.audited import Audited
from causalshift.reports import comparison_words
from causalshift.reports import finding_words as words
from causalshift.words import figure, some


def who(run: Audited) -> str:
    return "The stand-in model" if run.stand_in else "Your model"


def headline(run: Audited) -> str:
    opening = words.opening(run.outcome, sum(each.outcome == "found" for each in run.open_findings))
    return f"{opening} {words.effect(run.open_findings[0], who(run))}" if run.open_findings else opening


def stand_in(run: Audited) -> str:
    balanced = "" if run.numeric else "with its classes balanced and "
    said = f"None was given, so a linear model stands in, {balanced}tested on rows that it did not train on. "
    return said if run.stand_in else ""


def lines(run: Audited) -> dict[str, str]:
    """Those that follow the headline, by their titles."""
    model = f"It gets {run.accuracy:.1%} of {len(run.examples):,} examples right."
    if run.numeric:
        model = f"Its mean error on {len(run.examples):,} examples is {figure(run.mean_error)}."
    said, relies_on = {"Model": f"{stand_in(run)}{model}"}, words.reliances(run.detection.relies_on)
    if run.comparison:
        said["Before and after"] = comparison_words.changes(run.comparison, run.numeric)
        said["Cost"] = comparison_words.cost(run.comparison, run.numeric)
    if run.outcome == "untestable":
        advice = "Add examples that the model has not seen, above all those that break the pattern you suspect."
        return said | {"Why": run.notes[0], "Next": "Mend that, and audit again." if run.warnings else advice}
    if cleared := _cleared(run):
        said["Your suspects"] = cleared
    if ignored := _ignored(run):
        said["Cleared"] = ignored
    if kept := [each.name for each in run.detection.findings if each.ruling == "kept"]:
        said["Kept"] = f"{', '.join(kept)}, as fair evidence."
    if not run.open_findings:
        sureness = words.could_miss([run.detection], run.numeric)
        return said | {"Relies on": relies_on, "How sure": sureness, "Next": _if_none(run)}

    first, *others = run.open_findings
    unnamed = f" {words.NO_NAME}" if first.latent and not first.words else ""
    said |= {
        first.outcome.capitalize(): f"{words.called(first)}. {words.why(first)}{unnamed}",
        "How sure": words.sureness(first),
    }
    if first.effects and words.asked(first) != words.effect(first, who(run)):
        said["Asked"] = words.asked(first)
    if others:
        said["Also"] = "; ".join(f"{words.called(each)}: {each.outcome}" for each in others) + "."
    return said | {
        "Relies on": relies_on,
        "Next": f"Look at the examples. {words.advice(first)}{own_training(run)}{_repair(run)}",
    }


def reading_lines(run: Audited) -> list[tuple[str, str]]:
    """How the data and the predictions were read, each line after its title."""
    read = run.reading
    roles = [f"the {role} is {name!r}" for role, name in read.roles.items() if name not in read.inputs]
    parts = roles or [read.layout]
    if read.inputs:
        parts.append(f"the input{'s are' if len(read.inputs) > 1 else ' is'} {some(read.inputs, 12)}")
    if read.other_columns:
        parts.append(f"tested as metadata: {some(read.other_columns, 12)}")
    data = "; ".join(parts)
    said = [("Data", f"{data[:1].upper()}{data[1:]}.")]
    said += [("Predictions", f"Read as {read.predictions}.")] if read.predictions else []
    return said + [("Note", note) for note in read.notes]


def _cleared(run: Audited) -> str:
    """What came of the user's suspects that are no finding."""
    asked, said = {name.casefold() for name in run.suspects}, []
    for each in (each for each in run.detection.tested if each.name.casefold() in asked and not each.reason):
        gap = "" if each.gap is None else f" (a gap of {words.tested_gap(each)}{'' if run.numeric else ' points'})"
        said.append(f"{each.name}: {each.outcome}{gap}.")
    return " ".join(said)


def _ignored(run: Audited) -> str:
    """What would be doubtful, had the model not been asked."""
    said = []
    for cue in run.detection.ignored:
        if cue.effects and all(each.outcome == "ignores" for each in cue.effects):
            by_others = cue.gap is not None and cue.error is not None and cue.gap > 3 * cue.error
            proxy = " It still does worse where that misleads, so it reads something that goes with it." * by_others
            said.append(f"The model does not use {words.named(cue)}. {words.asked(cue)}{proxy}")
    return " ".join(said)


def own_training(run: Audited) -> str:
    """What the user's own training can take from the result."""
    if any(each.removable for each in run.open_findings):
        return "" if run.command else " `result.cleaned(X)` takes it out."
    if run.weights is None:
        return ""
    where = "the column sample_weight of examples.csv" if run.command else "`result.sample_weight`"
    return f" Or train your own model with {where}."


def _if_none(run: Audited) -> str:
    how = "--suspect" if run.command else "suspect="
    return f"If the model should not rely on one of those, name it with {how}. To test another cue, add it as a column."


def _repair(run: Audited) -> str:
    """Only what is found is repaired by default."""
    if not run.detection.repaired or run.open_findings[0].ruling or run.suspects:
        return ""
    estimator = f"causalshift.Robust{'Regressor' if run.numeric else 'Classifier'}"
    if run.checked and run.kind.audited_with == "none":
        return f" To train a model for it, give {estimator}.fit the same `deployment`."
    if run.command and not run.numeric:
        return f" To train a repaired model, run `{run.command}`, then `causalshift repro` in that folder."
    if run.kind.audited_with == "none":
        first = run.open_findings[0]
        given = f", with {first.name} as its `environments`" if first.reason == "metadata" else ""
        return f" To train a repaired model, use {estimator}{given}."
    return "" if run.numeric else " To train a repaired model, see `causalshift init -h`."
