"""What each level of folders means: a part, the domain, the class, or nothing."""

import filecmp
from collections import Counter
from pathlib import Path

from causalshift.config.data import IGNORED_LEVEL
from causalshift.data.names import PARTS, fold, in_order, part_of
from causalshift.data.readers.folders import Relative, is_container, is_numbered
from causalshift.data.readers.patterns import name_advice
from causalshift.errors import CausalShiftError
from causalshift.words import counted, some

NO_CLASS = ("unknown", "unlabeled", "unlabelled")
COMPARED = 5


def split_level(holders: set[Relative]) -> int | None:
    """The first level that names parts. Among other names, one such word may be a class: `train` beside `bus`."""
    for level in range(max(map(len, holders), default=0)):
        names = {holder[level] for holder in holders if len(holder) > level}
        parts = {name: part for name in names if (part := part_of(name)[1])}
        nested = {holder[level] for holder in holders if _says_more(holder, level)}
        several = len(set(parts.values())) > 1 and 2 * len(parts) >= len(names)
        if several or set(map(fold, names)) <= PARTS.keys() or (len(parts) == 1 and nested == parts.keys()):
            return level
    return None


def _says_more(holder: Relative, level: int) -> bool:
    """Whether a folder under this level could be a class."""
    below = (name for name in holder[level + 1 :] if not is_container(name) and fold(name) not in NO_CLASS)
    return any(not _repeats(name, holder[level]) for name in below)


def _repeats(name: str, above: str) -> bool:
    """As test_images does under test. A class called train lies beside others, which say more."""
    rest, part = part_of(name)
    return name == above or (part is not None and part == part_of(above)[1] and (not rest or is_container(rest)))


def usable_parts(
    folder: Path, images: list[Relative], level: int, notes: list[str], noun: str = "image"
) -> list[Relative]:
    """Without the folders at the level of parts that have no classes, or that only repeat the others."""
    inside: dict[str, list[Relative]] = {}
    for image in (image for image in images if len(image) > level + 1):
        inside.setdefault(image[level], []).append(image)
    classed = {holder[level] for holder in {image[:-1] for image in images} if _says_more(holder, level)}
    reasons = dict.fromkeys(inside.keys() - classed if classed else (), "it has no class folders")
    parts = [name for name in inside if part_of(name)[1] and fold(name) != "trainval"]
    # A copy may lie beside the parts, or hold them all over again.
    twins = {(*image[:level], *image[level + 1 :]): image for part in parts for image in inside[part]}
    twins |= {image: image for part in parts for image in inside[part]}
    for name in inside.keys() - reasons.keys() - set(parts):
        pairs = [(image, twins.get((*image[:level], *image[level + 1 :]), ())) for image in inside[name]]
        if all(twin for _, twin in pairs) and all(_same(folder, *pair) for pair in pairs[:COMPARED]):
            reasons[name] = "it repeats the other parts"
    for name, reason in sorted(reasons.items()):
        notes.append(f"Left out {counted(len(inside[name]), noun)} in {name!r}: {reason}.")
    return [image for image in images if len(image) <= level + 1 or image[level] not in reasons]


def _same(folder: Path, one: Relative, other: Relative) -> bool:
    files = folder.joinpath(*one), folder.joinpath(*other)
    return all(map(Path.is_file, files)) and filecmp.cmp(*files, shallow=False)


def with_stems(images: list[Relative], level: int) -> list[Relative]:
    """As if amazon_train and webcam_train were train/amazon and train/webcam, where the names are like that."""
    split = {name: part_of(name) for name in {image[level] for image in images if len(image) > level + 1}}
    stems = Counter(fold(rest) for rest, _ in split.values())
    if len(stems) < 2 or max(stems.values()) < 2 or not all(rest and part for rest, part in split.values()):
        return images
    return [
        (*image[:level], str(split[image[level]][1]), split[image[level]][0], *image[level + 1 :])
        if len(image) > level + 1
        else image
        for image in images
    ]


def guess_levels(
    folder: Path,
    images: list[Relative],
    split: int | None,
    roles: list[str],
    masked: set[int],
    notes: list[str],
    noun: str = "image",
) -> tuple[str, ...]:
    """Name the levels down to the usual depth of a folder of images. `roles` are those that the files' names lack,
    and `masked` the levels at which folders of masks lay.
    """
    holders = {image[:-1] for image in images}
    depths = Counter(len(holder) for holder in holders if holder)
    depth = max(depths, key=lambda each: (depths[each], -each), default=0)
    deep = [holder for holder in holders if len(holder) >= depth]
    names = [{holder[level] for holder in deep} for level in range(depth)]
    levels = ["split" if level == split else IGNORED_LEVEL for level in range(depth)]

    def flag(*changes: tuple[int, str]) -> str:
        given = [dict(changes).get(level, name) for level, name in enumerate(levels)]
        return f"`--levels {' '.join(given[: max(at for at, name in enumerate(given) if name != IGNORED_LEVEL) + 1])}`"

    def says_nothing(level: int) -> bool:
        doubled = level - 1 == split and not any(_says_more(each[: level + 1], level - 1) for each in deep)
        return doubled or all(map(is_container, names[level]))

    free = [level for level in range(depth) if level != split and not says_nothing(level)]
    numbered = [level for level in free if all(map(is_numbered, names[level]))]
    # Once its masks are gone, a folder such as CT is left alone in every class.
    lone = [level for level in free[1:] if level in masked and len(set(map(fold, names[level]))) == 1]
    while free and free[-1] in (*numbered, *lone):
        free.pop()
    if not free and "label" in roles:
        raise _no_classes(folder, images, names, split, flag((depth - 1, "label")) if depth else "", noun)
    # A level with one name, such as an archive's top folder, says nothing unless no other can be the domain.
    for level in [level for level in free[:-1] if len(set(map(fold, names[level]))) == 1][::-1]:
        if len(free) > len(roles):
            free.remove(level)
    if roles == ["label"]:
        free = free[-1:]
    for level, role in zip(free, roles if len(free) > 1 else roles[-1:], strict=False):
        levels[level] = role
    if split is not None and split < depth and (odd := in_order(name for name in names[split] if not part_of(name)[1])):
        apart = [(level, IGNORED_LEVEL) for level, role in enumerate(levels) if role == "domain"]
        raise CausalShiftError(
            f"In {folder}, {some(odd)} lies beside the parts {some(in_order(names[split] - set(odd)))}. Rename it "
            f"train, val or test, or pool them all with {flag((split, IGNORED_LEVEL))}, or read each as a domain with "
            f"{flag(*apart, (split, 'domain'))} (data.levels)."
        )
    if "domain" in levels and "label" in levels:
        above, below = levels.index("domain"), levels.index("label")
        pairs = {(fold(holder[above]), fold(holder[below])) for holder in deep}
        if len(pairs) == len({name for _, name in pairs}) >= 2 * len({name for name, _ in pairs}) > 2:
            raise CausalShiftError(
                f"In {folder}, no two of {some(in_order(names[above]), 3)} hold a folder of the same name. If those "
                f"are the classes, and {some(in_order(names[below]), 3)} each hold related {noun}s, give "
                f"{flag((above, 'label'), (below, 'together'))}. If the inner ones are the classes, give {flag()} "
                "(data.levels)."
            )
        if above in numbered or any(fold(name) in PARTS for name in names[above]):
            notes.append(
                f"The folders {some(in_order(names[above]), 5)} were read as domains. If they are not, give "
                f"{flag((above, IGNORED_LEVEL))} (data.levels)."
            )
    while levels and levels[-1] == IGNORED_LEVEL:
        levels.pop()
    return tuple(levels)


def _no_classes(
    folder: Path, images: list[Relative], names: list[set[str]], split: int | None, flag: str, noun: str
) -> CausalShiftError:
    fault = f"The {noun}s in {folder} have no labels"
    if split is not None and split < len(names):
        fault = f"The folders in {folder} name parts ({some(in_order(names[split]))}) and hold no class folders"
    advice = ", or save them as a table with the columns `text` and `label`."
    if noun == "image":
        advice = ", or list them with their labels in a metadata.csv beside them."
        advice += name_advice([image[-1] for image in images])
    if names and split != len(names) - 1 and len(names[-1]) > 1:
        advice += f" If {some(in_order(names[-1]), 3)} are the classes, give {flag} (data.levels)."
    return CausalShiftError(f"{fault}. Put them in a folder for each class{advice}")
