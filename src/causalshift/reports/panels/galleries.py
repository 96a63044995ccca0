"""The pictures that need the models, and so have stages of their own."""

import itertools
from collections.abc import Iterator

from causalshift.evaluation.results import Results
from causalshift.reports.blocks import Panel, Text

TITLES = {"cam": "Where the models look", "graph": "The causal graph", "tsne": "The models' features"}


def panels(run: Results) -> Iterator[Panel]:
    for name, gallery in run.galleries.items():
        yield Panel(name, TITLES[name], [Text(note, "note") for note in gallery.notes])
        for holdout, pictures in itertools.groupby(gallery.pictures, lambda picture: picture.holdout):
            yield Panel(name, TITLES[name], list(pictures), holdout)
