"""Sets of real features in which a cue is tied to the class, or is kept independent of it."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from runs import Row

CUES = {"celeba": "sex", "waterbirds": "place", "hatexplain": "identity"}
# CelebA's attributes: a label, and the cue that is tied to it.
PAIRS = (
    *((label, "sex") for label in ("Smiling", "Young", "Black_Hair", "Bangs")),
    *(("Black_Hair", "Smiling"), ("Young", "Smiling"), ("Smiling", "Bangs"), ("sex", "Smiling")),
)
ATTRIBUTES = (
    *("Smiling", "Young", "Black_Hair", "Brown_Hair", "Bangs", "Wavy_Hair", "Big_Nose", "Attractive"),
    *("Mouth_Slightly_Open", "Eyeglasses", "Oval_Face", "Bags_Under_Eyes"),
)
TESTED_A_GROUP = 120
# Vectors, and a table of their `label`, any `split`, and the cues.
Planted = tuple[np.ndarray, pd.DataFrame]


@cache
def real(features: Path, name: str) -> Planted:
    return np.load(features / f"{name}.npy").astype(np.float32), pd.read_csv(features / f"{name}.csv", dtype=str)


def project_row(folder: Path, planted: Planted, settings: dict[str, object]) -> tuple[Row, str]:
    """Write the set beside `folder`. The search is not shown its cues, which only divide the test rows into groups."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    np.save(vectors := folder.resolve().with_suffix(".npy"), planted[0])
    planted[1].to_csv(vectors.with_suffix(".csv"), index=False)
    own = {"data.labels": str(vectors.with_suffix(".csv")), "environments.other_columns": False}
    return Row("embeddings", own | settings), str(vectors)


def _groups(table: pd.DataFrame, columns: Sequence[str], rng: np.random.Generator) -> dict[tuple[int, ...], np.ndarray]:
    codes = pd.DataFrame({name: pd.factorize(table[name], sort=True)[0] for name in columns})
    return {key: rng.permutation(rows) for key, rows in codes.groupby(list(columns)).indices.items()}


def pair(features: Path, label: str, cue: str, seed: int, tie: float = 0.95, most: int = 1500) -> Planted:
    """The cue follows the class in a share `tie` of the training rows, in the direction that leaves the most."""
    (values, table), tested = real(features, "celeba"), []
    groups = _groups(table, [label, cue], np.random.default_rng(seed))
    for key, rows in groups.items():
        tested.append(rows[:TESTED_A_GROUP])
        groups[key] = rows[TESTED_A_GROUP:]
    flipped = int(min(len(groups[0, 1]), len(groups[1, 0])) > min(len(groups[0, 0]), len(groups[1, 1])))
    common = [groups[y, y ^ flipped][:most] for y in (0, 1)]
    rare = [groups[y, 1 - (y ^ flipped)][: round(len(common[y]) * (1 - tie) / tie)] for y in (0, 1)]
    rows = np.concatenate([*tested, *common, *rare])
    split = np.where(np.arange(len(rows)) < sum(map(len, tested)), "test", "train")
    return values[rows], pd.DataFrame(
        {"label": table[label].to_numpy()[rows], "cue": table[cue].to_numpy()[rows], "split": split}
    )


def two_cues(features: Path, seed: int) -> Planted:
    """Smiling by sex, and by a `mark`: a fixed shift of the features. Each follows the class in 90% of training."""
    (values, table), rng = pair(features, "Smiling", "sex", seed, tie=0.9), np.random.default_rng([seed, 1])
    follows = rng.random(len(table)) < np.where(table["split"] == "train", 0.9, 0.5)
    mark = (table["label"] == "1").to_numpy() == follows
    return values + mark[:, None] * 0.5 * values.std(0) * rng.normal(size=values.shape[1]), table.assign(mark=mark)


def without_shortcut(features: Path, mnist: Path, seed: int) -> Iterator[tuple[str, Planted]]:
    """Sets of 300 to 4,000 rows, with classes from even to one in ten. Each known cue is as common in every class."""
    rng = np.random.default_rng(seed)

    def matched(name: str, label: str, cues: list[str]) -> tuple[str, Planted]:
        (values, table), size, share = real(features, name), rng.choice([300, 1000, 4000]), rng.choice([0.5, 0.25, 0.1])
        groups = _groups(table, [label, *cues], rng)
        shares = (share, 1 - share)[:: 1 if table[label].value_counts().sort_index().argmin() == 0 else -1]
        strata = {key[1:] for key in groups}
        room = {at: min(len(groups.get((y, *at), ())) / shares[y] for y in (0, 1)) for at in sorted(strata)}
        scale = min(size / sum(room.values()), 1)
        rows = np.concatenate(
            [groups[y, *at][: int(scale * room[at] * shares[y])] for at in room if room[at] for y in (0, 1)]
        )
        return f"{name} {label}", (values[rows], pd.DataFrame({"label": table[label].to_numpy()[rows]}))

    for label, _ in product(ATTRIBUTES, range(2)):
        yield matched("celeba", label, ["sex", *(each for each in ("Smiling", "Young") if each != label)])
    for name, swapped in product(CUES, (False, True)):
        label, cue = ("label", CUES[name])[:: -1 if swapped else 1]
        yield from (matched(name, label, [cue]) for _ in range(2))
    digits = np.load(mnist)
    images, labels = digits["x_train"], digits["y_train"]
    for classes in ([4, 9], [3, 5, 8], [1, 7], [0, 2, 6, 8, 9], range(10), range(10)):
        rows = rng.permutation(np.flatnonzero(np.isin(labels, classes)))[: rng.choice([600, 2000, 4000])]
        small = images[rows].reshape(-1, 14, 2, 14, 2).mean((2, 4)).reshape(len(rows), -1)
        yield (
            f"digits of {len(classes)} classes",
            (small + rng.normal(0, 8, small.shape), pd.DataFrame({"label": labels[rows]})),
        )
    for classes, wrong in product((2, 5), (0, 0.05, 0.2)):
        labels = rng.choice(classes, rng.choice([300, 1000, 4000]), p=rng.dirichlet(np.full(classes, 5)))
        values = rng.normal(0, rng.choice([0.25, 0.5]), (classes, 64))[labels] + rng.standard_t(6, (len(labels), 64))
        labels = np.where(rng.random(len(labels)) < wrong, rng.permutation(labels), labels)
        yield f"{classes} clouds, {wrong:.0%} of labels shuffled", (values, pd.DataFrame({"label": labels}))
