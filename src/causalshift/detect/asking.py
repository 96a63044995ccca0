"""Ask a model what it uses: edit one cue in its input, and count the answers that change."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pandas as pd
from tqdm import tqdm

from causalshift.core.attribute import MIN_GROUP
from causalshift.core.dataset import Dataset
from causalshift.detect.candidate import Candidate
from causalshift.detect.edits import PLAIN_IMAGE_EDITS, Edit, Editor
from causalshift.detect.finding import Effect
from causalshift.detect.reasons import link_of
from causalshift.detect.reliance import Reliance
from causalshift.detect.thresholds import FOLLOWS, IGNORES
from causalshift.stats.association import cramers_v
from causalshift.stats.metrics import wilson_interval

# Where no answer changes at all, so many examples clear a model.
MIN_UNCHANGED = 50
# Predicted numbers must also move by under this part of the target's spread, on average.
STILL = 0.01


class Askable(Protocol):
    """A model that may be called with `max_edits` edits of some `rows`, which are in order."""

    @property
    def rows(self) -> np.ndarray: ...

    @property
    def max_edits(self) -> int: ...

    @property
    def kind(self) -> str:
        """What it reads: images, text, embeddings or table."""

    def __call__(self, edit: Edit) -> np.ndarray | None:
        """Its predictions for the edited rows, or None if that edit cannot be made."""


@dataclass(frozen=True, eq=False)
class Asker:
    """`predicted` [n] are the model's predictions before any edit."""

    data: Dataset
    model: Askable
    predicted: np.ndarray

    def __call__(self, reliance: Mapping[Candidate, Reliance], giveaways: Collection[Candidate]) -> list[Effect]:
        """About the most doubtful candidates first, for as long as the calls last."""
        model, effects = self.model, list[Effect]()
        editor = Editor(self.data, model.rows, model.kind == "embeddings", list(reliance))

        def ask(edits: list[Edit]) -> None:
            edits = [each for each in edits if len(each.rows) >= MIN_GROUP]
            for edit in edits if len(effects) + len(edits) <= model.max_edits else ():
                if (after := model(edit)) is not None:
                    effects.append(self._effect(edit, after))
                    progress.update()

        with tqdm(desc="ask the model", total=model.max_edits, unit="edit", delay=2, leave=False) as progress:
            for candidate in self._in_order(reliance, giveaways):
                if len(effects) < model.max_edits:
                    ask(editor(candidate, reliance[candidate].tied))
            for name in PLAIN_IMAGE_EDITS if model.kind == "images" else ():
                if name not in [each.name for each in effects]:
                    ask([editor.plain_image_edit(name)])
        return effects

    def _in_order(self, reliance: Mapping[Candidate, Reliance], giveaways: Collection[Candidate]) -> list[Candidate]:
        labels, urgency = self.data.labels, {}
        for each, own in reliance.items():
            doubted = bool(each.reason and own.shown) or bool(each.recorded and link_of(each, labels))
            doubted = doubted or each in giveaways
            # A gap in a column is asked about with the column, unless it is doubtful by itself.
            if each.origin == "missing" and not doubted:
                continue
            if each.attribute.span or own.tied or each.named or doubted or own.shown:
                urgency[each] = each.named, doubted, own.shown, cramers_v(each.attribute.counts(labels))[0]
        return sorted(urgency, key=urgency.__getitem__, reverse=True)

    def _effect(self, edit: Edit, after: np.ndarray) -> Effect:
        data, before = self.data, self.predicted[edit.rows]
        changed = data.target.changed(before, after)
        counted = changed if edit.leaves is None else data.target.towards(edit.leaves, before, after)
        labels = np.zeros(len(before), int) if data.numbers else data.labels[edit.rows]
        by_class = pd.DataFrame({"changed": changed, "net": counted}).groupby(labels).sum()
        sizes = np.bincount(labels)[by_class.index]
        lowest = np.where(sizes >= MIN_GROUP, wilson_interval(by_class["net"].abs().to_numpy(), sizes)[0], 0)
        total, overall = int(changed.sum()), wilson_interval(abs(counted.sum()), len(changed))[0]

        fields = {"name": edit.name, "edit": edit.words, "changed": total, "examples": len(changed)}
        if data.numbers:
            fields["moved"] = float(np.abs(after - before).mean())
        elif lowest.max() >= max(overall, IGNORES):
            top = int(lowest.argmax())
            label = data.classes[by_class.index[top]]
            fields |= {"label": label, "changed": int(by_class["changed"].iloc[top]), "examples": int(sizes[top])}

        if max(lowest.max(), overall) >= FOLLOWS:
            return Effect.model_validate(fields | {"outcome": "follows", "decisive": edit.proves})
        few = wilson_interval(total, len(changed))[1] <= IGNORES and lowest.max() < IGNORES
        still = not data.numbers or np.abs(after - before).mean() <= STILL * data.numbers.spread
        if still and (few or (not total and len(changed) >= MIN_UNCHANGED)):
            return Effect.model_validate(fields | {"outcome": "ignores", "decisive": edit.clears})
        return Effect.model_validate(fields | {"outcome": "unclear", "decisive": False})
