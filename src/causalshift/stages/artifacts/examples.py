"""The prepared and embedded examples, as the core takes them."""

from functools import lru_cache, partial
from pathlib import Path

from causalshift.data.store.prepared import Split, read_splits, source_rows, test_rows
from causalshift.inputs.kinds.registry import prepared_kind
from causalshift.inputs.source import HeldOut, Inputs, Source, read_inputs
from causalshift.methods.study import Study
from causalshift.stages import layout
from causalshift.stages.artifacts.biases import read_bias
from causalshift.stages.artifacts.environments import read_detection


def load_inputs() -> Inputs:
    kind = prepared_kind(layout.PREPARED)
    return read_inputs(kind, kind.store(layout.PREPARED.resolve()), layout.FEATURES.resolve())


def load_source(split: Split) -> Source:
    """The latest is kept, so a process reads its inputs once for many fits."""
    made = [path.stat() for path in (layout.PREPARED / "source", layout.FEATURES / "features.json")]
    return _load_source(split, Path.cwd(), *((each.st_ino, each.st_mtime_ns) for each in made))


@lru_cache(maxsize=1)
def _load_source(split: Split, *_version: object) -> Source:
    rows = source_rows(layout.PREPARED, split)
    return Source(split, rows, load_inputs().for_source(rows))


def load_held_out(split: Split) -> HeldOut:
    """A table's rows are encoded as its source's training rows were, so the inputs come from there."""
    rows = test_rows(layout.PREPARED, split)
    return HeldOut(rows, load_source(split).inputs.of(rows["key"]))


def load_studies() -> list[Study]:
    """Each split's, which reads what the earlier stages wrote when it is asked for it."""
    return [
        Study(split, partial(load_source, split), partial(read_detection, split), partial(read_bias, split))
        for split in read_splits(layout.PREPARED)
    ]
