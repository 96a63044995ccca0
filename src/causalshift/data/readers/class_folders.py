"""Examples whose folders or file names give their class, and perhaps their domain and part."""

from pathlib import Path

import pandas as pd

from causalshift.config.data import IGNORED_LEVEL, DataOptions
from causalshift.data.examples import Examples, Table
from causalshift.data.names import PARTS, encodable, fold, in_order, part_of
from causalshift.data.readers.columns import MissingColumn, candidates, column_key, find_column, interpret
from causalshift.data.readers.folders import Relative, is_container, is_image, masks_among, read_loose
from causalshift.data.readers.levels import guess_levels, split_level, usable_parts, with_stems
from causalshift.data.readers.patterns import fields_of, name_columns
from causalshift.errors import CausalShiftError
from causalshift.words import counted, some

MOST_STRAYS = 0.05


def read_folders(folder: Path, files: list[Relative], options: DataOptions) -> Examples:
    """data.levels says what each level means; empty, it is worked out."""
    notes, fields = list[str](), fields_of(options.name_pattern)
    images = _without_masks(every := [file for file in files if is_image(file[-1])], options.levels, notes)
    masked = {len(holder) - 1 for holder in {file[:-1] for file in every} - {file[:-1] for file in images}}
    if options.name_pattern:
        images = _fitting(images, options.name_pattern, notes)
    if levels := options.levels:
        split = levels.index("split") if "split" in levels else None
    else:
        split = split_level({image[:-1] for image in images})
    seen = images = images if split is None else usable_parts(folder, images, split, notes)
    if not levels:
        seen = images if split is None else with_stems(images, split)
        roles = [role for role in ("domain", "label") if not find_column(role, fields, options.columns)]
        levels = guess_levels(folder, seen, split, roles, masked, notes)
    if not set(map(column_key, (*levels, *fields))) & set(candidates("label", options.columns)):
        raise MissingColumn(
            f"{folder} is read as folders with the levels {some(levels)}, and none of them is called "
            f"{options.columns.label or 'label'!r}. Set data.levels, or leave data.columns.label empty."
        )
    layout = "".join(f"<{'class' if level == 'label' else level}>/" for level in levels)
    layout += options.name_pattern or "<image>"
    strays = ["/".join(file) for file in seen if len(file) <= len(levels)]
    if len(strays) == len(images) or sum("/" in stray for stray in strays) > max(3, MOST_STRAYS * len(images)):
        raise CausalShiftError(
            f"{folder} was read as {layout}, but that leaves {counted(len(strays), 'image')} in no class folder: "
            f"{some(strays, 3)}. Move them, or say what each level means with --levels (data.levels)."
        )
    placed = {image: file for image, file in zip(images, seen, strict=True) if len(file) > len(levels)}
    examples = read_loose(folder, [file for file in files if file in placed or not is_image(file[-1])])
    cells = pd.DataFrame(level_columns(list(placed.values()), levels), index=examples.rows["id"], dtype=str)
    if options.name_pattern:
        named = name_columns([image[-1] for image in placed], options.name_pattern).set_axis(cells.index)
        cells = cells.assign(**{name: named[name] for name in named})
    examples.notes += notes
    rows, _ = interpret(Table(folder, cells, examples.notes), options)
    examples.rows = rows.reset_index(names="id")
    examples.layout, examples.columns = f"folders, as {layout}", list(cells)
    if strays:
        examples.notes.append(f"Left out {counted(len(strays), 'image')} in no class folder: {some(strays, 3)}.")
    if {PARTS.get(fold(name)) for name in rows["label"].unique()} >= {"train", "test"}:
        examples.notes.append(f"The classes {some(in_order(rows['label'].unique()))} look like parts of a split.")
    deeper = ["/".join(image) for image, file in placed.items() if not all(map(is_container, file[len(levels) : -1]))]
    if deeper and not options.levels and "label" in levels:
        examples.notes.append(
            f"The folders were read as {layout}, with {counted(len(deeper), 'image')} further down counted in the "
            f"class above ({some(deeper, 1)}). Set data.levels if they mean something else."
        )
    return examples


def level_columns(files: list[Relative], levels: tuple[str, ...]) -> dict[str, list[str]]:
    """A column for each named level, of the folder that each file has there."""
    columns = {}
    for depth, level in enumerate(levels):
        if level != IGNORED_LEVEL:
            names = {name: encodable(name) for name in {file[depth] for file in files}}
            if level == "split":
                names = {name: part_of(name)[1] or text for name, text in names.items()}
            columns[level] = [names[file[depth]] for file in files]
    return columns


def _without_masks(images: list[Relative], levels: tuple[str, ...], notes: list[str]) -> list[Relative]:
    """Masks stay where the user's `levels` give their folder a meaning."""
    masks = masks_among(images)
    meant = [depth for depth, level in enumerate(levels) if level not in (IGNORED_LEVEL, "split")]
    others = [{image[depth] for image in images if len(image) > depth and image not in masks} for depth in meant]
    masks = {
        mask
        for mask in masks
        if all(mask[depth] in names for depth, names in zip(meant, others, strict=True) if depth < len(mask) - 1)
    }
    if masks:
        notes.append(
            f"Left out {counted(len(masks), 'mask')}, such as {'/'.join(min(masks))!r}. To read their folders as "
            "classes, name that level with --levels (data.levels)."
        )
    return [image for image in images if image not in masks]


def _fitting(images: list[Relative], pattern: str, notes: list[str]) -> list[Relative]:
    """A folder in which no name fits is an unlabelled part."""
    kept = [images[place] for place in name_columns([image[-1] for image in images], pattern).index]
    holders, others = {image[:-1] for image in kept}, sorted(set(images) - set(kept))
    if len(odd := ["/".join(image) for image in others if image[:-1] in holders]) > max(3, MOST_STRAYS * len(images)):
        raise CausalShiftError(f"The pattern {pattern!r} does not fit {counted(len(odd), 'name')}: {some(odd, 3)}.")
    if others:
        listed = some(map("/".join, others), 3)
        notes.append(f"Left out {counted(len(others), 'image')} whose name does not fit {pattern!r}: {listed}.")
    return kept
