"""What in a data set could mislead a model or its figures, in plain sentences."""

from collections.abc import Sequence

import pandas as pd

from causalshift.core.values import values_of
from causalshift.data.names import in_order, merged_spellings, respell, usual_spellings
from causalshift.data.store.prepared import META
from causalshift.stats.association import cross_table, strong_link
from causalshift.words import counted, some

FEWEST_EXAMPLES = 3
MOST_DOMAINS_NAMED = 8


def pitfalls(
    rows: pd.DataFrame, holdouts: list[tuple[str, ...]], noun: str = "image", inputs: Sequence[str] = ()
) -> list[str]:
    """Notes on rows with id, key, label and domain, given the domains that each split holds out."""
    notes = merged_spellings(rows["label"], "class")
    meta = [name for name in rows if name.startswith(META)]
    for name in meta:
        notes += merged_spellings(rows[name], f"value of {name.removeprefix(META)!r}")
    rows = rows.assign(label=respell(rows["label"], usual_spellings(rows["label"])))
    notes += [*_missing_classes(rows), *_small_classes(rows, noun), *_duplicates(rows, noun)]
    # A test set is often built to break the tie that training has, and would hide it.
    training = rows[~rows["domain"].isin(holdouts[0])] if len(holdouts) == 1 else rows
    if "split" in rows and (training["split"] == "train").any():
        training = training[training["split"] == "train"]
    for name in ("domain", *(name for name in meta if name.removeprefix(META) not in inputs)):
        notes += _tie(training["label"], respell(training[name], usual_spellings(rows[name])), name)
    if rows["domain"].nunique() - len(holdouts[0]) == 1:
        notes.append(
            "There is one training domain, so methods that compare domains, such as IRM, take inferred environments."
        )
    return notes


def _missing_classes(rows: pd.DataFrame) -> list[str]:
    present = rows[["domain", "label"]].drop_duplicates()
    classes = in_order(present["label"])
    held = {str(domain): set(labels) for domain, labels in present.groupby("domain")["label"]}
    lacking = [domain for domain in in_order(held) if len(held[domain]) < len(classes)]
    notes = []
    for domain in lacking[:MOST_DOMAINS_NAMED]:
        gaps = [name for name in classes if name not in held[domain]]
        notes.append(f"The domain {domain!r} lacks {counted(len(gaps), 'class')}: {some(gaps, 5)}.")
    if rest := lacking[MOST_DOMAINS_NAMED:]:
        notes.append(f"Classes are also missing from {counted(len(rest), 'more domain')}: {some(rest)}.")
    if lacking and len(alone := present[~present["label"].duplicated(keep=False)]):
        home = dict(zip(alone["label"], alone["domain"], strict=True))
        shown = ", ".join(f"{name!r} in {home[name]!r}" for name in in_order(home)[:5])
        notes.append(
            f"Only one domain has each of {counted(len(home), 'class')} ({shown}{', ...' if len(home) > 5 else ''}). "
            "A class cannot be learnt while its only domain is held out."
        )
    return notes


def _small_classes(rows: pd.DataFrame, noun: str) -> list[str]:
    sizes = rows[["label", "key"]].drop_duplicates()["label"].value_counts()
    if small := in_order(sizes.index[sizes < FEWEST_EXAMPLES]):
        return [
            f"There are fewer than {FEWEST_EXAMPLES} different {noun}s, too few to both train and measure, in "
            f"{counted(len(small), 'class')}: {some(small)}."
        ]
    return []


def _duplicates(rows: pd.DataFrame, noun: str) -> list[str]:
    """Texts that are the same, or images whose decoded, resized pixels are."""
    copies = rows[rows["key"].duplicated(keep=False)].sort_values("id")
    kinds = {
        "domain": "Duplicates across domains, which flatter the figures when one of the domains is held out",
        "split": "Duplicates across the data's own train, val and test parts",
        "label": "Duplicates with different labels",
    }
    notes = []
    for name, kind in kinds.items():
        if name in rows:
            distinct = copies.drop_duplicates(["key", name])
            differing = distinct[distinct["key"].duplicated(keep=False)]
            if keys := differing["key"].unique().tolist():
                shown = [" = ".join(map(repr, differing["id"][differing["key"] == key][:3])) for key in keys[:10]]
                more = "; ..." if len(keys) > len(shown) else ""
                notes.append(f"{kind}: {counted(len(keys), noun)} ({'; '.join(shown)}{more}).")
    if (within := copies.duplicated(["key", "domain"])).any():
        notes.append(
            f"Duplicates within a domain: {counted(within.sum(), noun)} ({some(copies['id'][within], 3)}). "
            "A drawn split keeps each with its original."
        )
    return notes


def _tie(labels: pd.Series, cells: pd.Series, stored: str) -> list[str]:
    """Whether a model follows it is for the detector to say."""
    if labels.empty or (cells.is_unique and cells.str.isdecimal().all()):  # a serial number
        return []
    name, (codes, classes) = stored.removeprefix(META), pd.factorize(labels, sort=True)
    values = values_of(name, cells)
    if not (link := strong_link(cross_table(codes, values.codes))):
        return []
    what = "the domain" if stored == "domain" else f"the column {name!r}"
    return [
        f"The label is tied to {what}: {link.inside:,} of {link.of_class:,} training examples of class "
        f"{classes[link.label]!r} have [{values.words[link.value]}], against {link.outside:,} of the {link.others:,} "
        "others. `causalshift audit` tests whether a model relies on that."
    ]
