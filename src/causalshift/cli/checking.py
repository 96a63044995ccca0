"""What `causalshift check` prints: what is in a data set, and what is wrong with it."""

import sys
from typing import Any

import pandas as pd

from causalshift.cli.terminal import WIDTH, show, table_text
from causalshift.config.data import DataOptions
from causalshift.data.examples import WARNING
from causalshift.data.splits import divide
from causalshift.data.survey import open_listing, survey
from causalshift.errors import CausalShiftError
from causalshift.inputs.kinds.registry import kind_of
from causalshift.words import counted

MOST_CLASSES = 500
MOST_DOMAINS = 40
ENDS = 10


def run_check(options: DataOptions) -> int:
    """Print the counts and every finding. Returns 1 if `prepare` would refuse the data, else 0."""
    try:
        found = survey(open_listing(kind_of(options), options), options)
    except CausalShiftError as error:
        return _fail([str(error)])
    notes, errors = list(found.notes), []
    try:
        for division in divide(found.rows, options, found.test_rows, found.kind.noun):
            # With no domain named, the split is only a trial of whether the data can be split at all.
            notes += division.notes if options.holdout or options.tests else []
    except CausalShiftError as error:
        errors.append(str(error))
    show(_contents_text(found.contents()))
    if "split" in found.rows:
        counts = found.rows["split"].value_counts()
        marked = (f"{counts[part]:,} {part}" for part in ("train", "val", "test") if part in counts)
        show(f"\nThe data's own split: {', '.join(marked)}.")
    for name, test in found.tests.items():
        show(f"\nTest set {name!r}. {_contents_text(test.contents())}")
    if notes:
        show("\n" + "\n".join(note if note.startswith(WARNING) else f"Note: {note}" for note in notes))
    if found.unreadable:
        show(f"\n{found.unreadable_text()}")
        if not options.skip_unreadable:
            errors.append(
                f"{found.unreadable_count()} cannot be read. Mend or remove each, or set data.skip_unreadable to true."
            )
    if errors:
        return _fail(errors)
    show("\nNo errors.")
    return 0


def _fail(errors: list[str]) -> int:
    for error in errors:
        print(f"Error: {error}", file=sys.stderr)
    return 1


def _contents_text(contents: dict[str, Any]) -> str:
    domains, classes = contents["domains"], contents["classes"]
    cells = pd.DataFrame(contents["counts"], columns=["domain", "class", "n"])
    blocks = [
        f"Read as {contents['layout']}.\n{counted(contents['examples'], 'example')}, {counted(len(classes), 'class')}, "
        f"{counted(len(domains), 'domain')}."
    ]
    by_domain, by_class = _totals(cells, "domain", domains, "classes"), _totals(cells, "class", classes, "domains")
    if len(classes) > MOST_CLASSES or len(domains) > MOST_DOMAINS:
        blocks += [_ends(by_domain, "domains", MOST_DOMAINS), _ends(by_class, "classes", MOST_CLASSES)]
        return "\n\n".join(blocks)
    grid = cells.pivot(index="class", columns="domain", values="n").reindex(index=classes, columns=domains)
    grid = grid.fillna(0).astype(int).rename_axis(index=None, columns=None)
    if sum(len(name) + 2 for name in (max(classes, key=len), *domains, "(total)")) > WIDTH:
        grid.columns = [f"#{number}" for number in range(1, len(domains) + 1)]
        blocks.append(table_text(by_domain.assign(column=grid.columns)))
    grid = pd.concat([grid, grid.sum().to_frame("(total)").T])
    if len(domains) > 1:
        grid = pd.concat([grid, grid.sum(axis=1).rename("(total)")], axis=1)
    blocks.append(table_text(grid.map(lambda count: f"{count:,}" if count else "-")))
    return "\n\n".join(blocks)


def _totals(cells: pd.DataFrame, by: str, order: list[str], other: str) -> pd.DataFrame:
    return cells.groupby(by)["n"].agg(examples="sum", **{other: "size"}).reindex(order).rename_axis(None)


def _ends(totals: pd.DataFrame, plural: str, most: int) -> str:
    if len(totals) <= most:
        return table_text(totals)
    ranked = totals.sort_values("examples", ascending=False, kind="stable")
    return f"The largest and smallest {plural}:\n{table_text(pd.concat([ranked.head(ENDS), ranked.tail(ENDS)]))}"
