"""A finding in words. The audit, the verdict and the estimator all say it this way."""

import re
from collections.abc import Sequence

from causalshift.detect.finding import OUTCOMES, Cue, Detection, Effect, End, Finding, Tested, Transfer, outcome_of
from causalshift.detect.thresholds import COPY
from causalshift.stats.metrics import Z
from causalshift.words import figure

NO_NAME = "No name fits: look at the examples."
OPENINGS = {
    "found": "There is a shortcut.",
    "suspected": "A shortcut is suspected.",
    "none": "No shortcut was found.",
    "untestable": "No shortcut could be tested.",
}
REASONS = {
    "metadata": "It is not what the model is meant to judge by, and the class can be told without it.",
    "provenance": "It tells how an example was recorded, which can change with the next site, device or source.",
    "giveaway": "By itself it all but settles the label, as a leak does.",
    "domains": "Its link to the class differs between domains, and a model without it does better on an unseen one.",
    "deployment": "Its link to the class has changed in the deployment data.",
    "separable": "It varies apart from the class, and the class can be learnt without it.",
    "forced": "You forced it.",
}
FOR_NUMBERS = {
    "classes' shares": "shares of high and low targets",
    "another class": "another target",
    "the class": "the target",
    "the label": "the target",
    "to classify": "to place",
}
MAX_LISTED = 5


def in_terms(text: str, numeric: bool) -> str:
    """Our own words, which are written for classes, as they suit the target."""
    return re.sub(rf"\b({'|'.join(FOR_NUMBERS)})\b", lambda found: FOR_NUMBERS[found[0]], text) if numeric else text


def opening(outcome: str, count: int) -> str:
    return f"There are {count} shortcuts." if outcome == "found" and count > 1 else OPENINGS[outcome]


def first_answer(detections: Sequence[Detection]) -> str:
    """The outcome over some splits and what it rests on, which no later stage can change."""
    outcome = outcome_of(detections)
    strongest = min(detections, key=lambda each: OUTCOMES.index(each.outcome))
    findings = [each for each in strongest.findings if each.outcome == strongest.outcome]
    if outcome not in ("found", "suspected") or not findings:
        return opening(outcome, 0)
    return f"{opening(outcome, len(findings))} Found: {'; '.join(map(called, findings))}."


def called(cue: Cue) -> str:
    """Its name, as `keep` and `force` take it, with what it is."""
    what = cue.about
    if cue.latent and cue.words and cue.usual and cue.rare:
        what = f"a pattern in the inputs: {cue.called(cue.usual)} vs {cue.called(cue.rare)}"
    elif cue.origin == "parted" and cue.words:
        what = f"{what}: {title(cue)}"
    elif cue.resembles:
        what = f"a pattern in the inputs, much like the column {cue.resembles!r}"
    return f"{named(cue)} ({what})"


def noun(cue: Cue) -> str:
    """What the model predicts."""
    return "target" if cue.measure == "error" else "class"


def of_class(cue: Cue, label: str | None) -> str:
    """After "examples"."""
    return f"with [{label}]" if cue.measure == "error" else f"of class {label!r}"


def edit_result(effect: Effect) -> str:
    if effect.moved is not None:
        return (
            f"{effect.edit} moves the prediction by {figure(effect.moved)} on average "
            f"({effect.changed:,} of {effect.examples:,} predictions move noticeably)."
        )
    which = "examples" if effect.label is None else f"examples of class {effect.label!r}"
    counts = f"{effect.changed:,} of {effect.examples:,}"
    return f"{effect.edit} changes the answer for {effect.share:.0%} of {which} ({counts})."


def asked(cue: Cue) -> str:
    """What came of editing it in the model's input, the largest effect first."""
    return " ".join(map(edit_result, sorted(cue.effects, key=lambda each: -each.share)))


def proof(cue: Cue) -> Effect | None:
    followed = [each for each in cue.effects if each.decisive and each.outcome == "follows"]
    return max(followed, key=lambda each: each.share, default=None)


def named(cue: Cue) -> str:
    return f'"{cue.name}"' if cue.phrase else cue.name


def title(cue: Cue) -> str:
    """A few words that a reader understands with no other."""
    if not cue.latent:
        return named(cue)
    if cue.origin == "parted" and cue.deployment:
        return " vs ".join(side.state for side in cue.deployment.sides) if cue.words else "two signals that have parted"
    return " vs ".join(cue.called(end) for end in (cue.usual, cue.rare) if end) if cue.words else "an unnamed pattern"


def short(cue: Cue) -> str:
    """For a list in a sentence."""
    if not cue.latent:
        return named(cue)
    return f"the pattern [{title(cue)}]" if cue.words else f"the pattern {cue.name!r}"


def part_left(transfer: Transfer) -> str:
    """Of a link, with its interval."""
    if transfer.kept is None or transfer.error is None:
        return ""
    kept, low, high = (100 * min(max(transfer.kept + side * Z * transfer.error, -1), 2) for side in (0, -1, 1))
    if high < 0 or low > 100:
        return "none, or reversed" if high < 0 else "all, or more"
    return f"{kept:.0f}% ({low:.0f} to {high:.0f})"


def change(cue: Cue) -> str:
    """What became of its link in deployment data, if that was checked."""
    if not (transfer := cue.deployment):
        return ""
    if transfer.status == "holds":
        return "Its link holds in the deployment data."
    if transfer.status == "unknown":
        return f"Whether its link holds in the deployment data cannot be told. {transfer.why}"
    if not transfer.sides:
        return f"Its link has changed in the deployment data. {transfer.why}"
    if cue.origin == "parted":
        share = sum(side.share for side in transfer.sides)
        return f"Two signals that agree in the labelled data disagree on about {share:.0%} of the deployment's rows."
    side, kept = transfer.sides[0], transfer.kept or 0
    which = f"in [{side.label}]" if cue.measure == "error" else of_class(cue, side.label)
    fate = "is gone or reversed" if kept < -0.25 else "is gone" if kept < 0.25 else "is much weaker"
    return (
        f"In the labelled data, {side.source_rate:.0%} of examples with [{side.state}] are {which}. In "
        f"deployment that link {fate}. There {side.share:.0%} of rows have it, against {side.source_share:.0%} before."
    )


def effect(cue: Cue, who: str) -> str:
    """What the model does with it or, where that was not shown, how it goes with the class."""
    if isinstance(cue, Finding) and cue.reason == "deployment" and not (cue.latent and cue.usual and cue.rare):
        return change(cue)
    gives_away = isinstance(cue, Finding) and cue.reason == "giveaway"
    if isinstance(cue, Finding) and gives_away and cue.measure == "error":
        with_others = f", with {' and '.join(cue.partners)}," if cue.partners else ""
        how = "exactly" if (cue.settles or 0) >= COPY else "nearly exactly"
        return f"{named(cue)}{with_others} gives the target {how}."
    if (proved := proof(cue)) and not gives_away:
        return edit_result(proved)
    if (gives_away or not cue.followed) and (marks := cue.marks):
        return (
            f"{marks.inside:,} of {marks.of_class:,} examples {of_class(cue, marks.label)} have [{marks.state}], "
            f"against {marks.outside:,} of the {marks.others:,} others."
        )
    if cue.usual and cue.rare and cue.gap and (cue.usual.mean_error or 0) < (cue.rare.mean_error or 0):
        return (
            f"{who} is off by {figure(cue.usual.mean_error or 0)} on average for [{cue.label}] with "
            f"[{cue.called(cue.usual)}], and by {figure(cue.rare.mean_error or 0)} with [{cue.called(cue.rare)}]."
        )
    if cue.measure == "error" or not (cue.usual and cue.rare and cue.gap and _share(cue.usual) > _share(cue.rare)):
        return f"{cue.contradicting:,} examples contradict {named(cue)}."
    return (
        f"{who} gets {_share(cue.usual):.0%} of class {cue.label!r} right with [{cue.called(cue.usual)}], and "
        f"{_share(cue.rare):.0%} with [{cue.called(cue.rare)}]."
    )


def _share(end: End) -> float:
    return end.right / end.examples


def why(finding: Finding) -> str:
    """The reason for doubt."""
    if finding.ruling == "kept":
        return "You keep it as fair evidence."
    if finding.origin == "parted":
        return "The model took them for one sign of the class, and at most one of them can be."
    if finding.reason == "giveaway" and finding.outcome == "found":
        return f"It is the {'target' if finding.measure == 'error' else 'label'} under another name."
    if finding.partners:
        return "The target is a weighted sum of a few columns, as it is when those are its own parts."
    if finding.reason == "giveaway" and finding.remedy != "column" and not finding.phrase:
        return "It all but settles the label, so nothing can show whether a model reads it or the class."
    if finding.reason == "metadata" and finding.origin == "bias":
        return "You named it as a bias."
    if finding.reason == "metadata" and finding.outcome != "found":
        return "It is not what the model is meant to judge by."
    return in_terms(REASONS[finding.reason], finding.measure == "error")


def interval(size: float, error: float, sign: str = "", numeric: bool = False) -> str:
    """In points or, for a `numeric` target, in its units."""
    if numeric:
        return f"{figure(size)} ({figure(size - Z * error)} to {figure(size + Z * error)})"
    low, high = (100 * min(max(size + side * Z * error, -1), 1) for side in (-1, 1))
    digits = 1 if sign else 0
    return f"{100 * size:{sign}.{digits}f} points ({low:{sign}.{digits}f} to {high:{sign}.{digits}f})"


def tested_gap(row: Tested) -> str:
    """In points or in a target's units, with its interval."""
    if row.gap is None or row.low is None or row.high is None:
        return ""
    if row.others_error is not None:
        return f"{figure(row.gap)} [{figure(row.low)} to {figure(row.high)}]"
    return f"{round(100 * row.gap)} [{round(100 * row.low)} to {round(100 * row.high)}]"


def gap(cue: Cue) -> str:
    if cue.gap is None or cue.error is None:
        return (
            f"Too few comparable examples contradict it ({cue.contradicting:,} in all) to test if a model follows it."
        )
    if cue.measure == "error":
        alike = "a like target and like other columns" if cue.adjusted else "a like target"
        return (
            f"{cue.contradicting:,} examples contradict it. Their mean error exceeds that of examples with {alike} by "
            f"{interval(cue.gap, cue.error, numeric=True)}."
        )
    others = (
        "rows of their classes that are alike in the other columns" if cue.adjusted else "the rest of their classes"
    )
    return (
        f"{cue.contradicting:,} examples contradict it. The gap in accuracy between them and {others} is "
        f"{interval(cue.gap, cue.error)}."
    )


def sureness(finding: Finding) -> str:
    degree = "Confident." if finding.outcome == "found" else "Not enough to act on by itself."
    parts = [] if finding.ruling else [degree]
    if finding.origin == "parted":
        return "Confident that they have parted. Only labels can say which of the two is the class."
    if finding.reason == "deployment" and finding.deployment:
        return " ".join([*parts, f"What is left of its link: {part_left(finding.deployment)}."])
    if finding.settles is not None:
        source, what = "them" if finding.partners else "it alone", "error" if finding.measure == "error" else "mistakes"
        parts.append(f"Guessing from {source} takes away {finding.settles:.0%} of a blind guess's {what}.")
    elif finding.origin == "bias" and finding.gap is None:
        parts.append("It predicts the class by itself, and no model was tested.")
    elif proof(finding):
        parts.append("The model itself was asked.")
        parts += [gap(finding)] if finding.gap is not None else []
    else:
        parts.append(gap(finding))
    if finding.gain is not None and finding.gain_error is not None and finding.remedy == "repair":
        numeric = finding.measure == "error"
        what = "lowers the balanced error" if numeric else "changes the balanced score"
        parts.append(f"In trials, a repair {what} by {interval(finding.gain, finding.gain_error, '+', numeric)}.")
    return " ".join(parts)


def advice(finding: Finding) -> str:
    """What to do about it, apart from any command."""
    if finding.ruling == "forced":
        return "Train without that column." if finding.remedy == "column" else "Train with it repaired, or remove it."
    if finding.origin == "parted":
        return "Label some of the rows on which they disagree, and add those to the training data."
    if finding.reason == "deployment" and finding.origin != "missing":
        what = "that column" if finding.remedy == "column" else "it"
        return f"For this deployment, train without {what}, or add labelled examples from there."
    if finding.origin == "missing":
        return f"Find out why {finding.column} is missing there. Unless it will be so in use, fill it in or reweight."
    if finding.remedy == "column":
        unless = (
            "is known when you predict, and is fair evidence" if finding.reason == "giveaway" else "is fair evidence"
        )
        return f"Unless {finding.column or finding.name} {unless}, train without that column."
    if finding.phrase:
        return f"Unless it is fair evidence, remove {named(finding)} from all texts, and train again."
    if finding.origin == "file":
        what = finding.name.removeprefix("image ")
        return f"Test the model on images whose {what} does not go with the {noun(finding)}."
    if finding.remedy == "data" or not finding.collect:
        return f"Unless it is fair evidence, test the model on data in which it does not go with the {noun(finding)}."
    return f"Unless it is fair evidence, collect more of {finding.collect[0]}."


def reliances(cues: Sequence[Cue]) -> str:
    """The first answer, which is no accusation."""
    if not cues:
        return "Nothing else that was tested stands out."
    worded = [each for each in cues if each.words or not each.latent]
    shown = list(map(short, worded[:MAX_LISTED]))
    if unnamed := len(cues) - len(worded):
        shown.append(f"{unnamed} pattern{'s' * (unnamed > 1)} in the inputs that no word names")
    return f"{', '.join(shown)}. No reason was found to doubt that."


def could_miss(detections: Sequence[Detection], numeric: bool = False) -> str:
    missed, count = max(each.missed or 0 for each in detections), max(len(each.tested) for each in detections)
    faint = f"one with a gap under about {100 * missed:.0f} points" if missed < 1 else "any"
    if numeric:
        faint = f"one that adds under about {figure(missed)} to their error" if missed else "any"
    return (
        f"{count:,} candidate{'s were' if count != 1 else ' was'} tested. Of cues that one example in twenty "
        f"contradicts, {faint} could have been missed. So could a cue that no column, word or distinct pattern holds."
    )
