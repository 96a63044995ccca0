"""Examples listed in a table."""

from pathlib import Path

import pandas as pd

from causalshift.config.data import DataOptions
from causalshift.data.delimited import read_delimited
from causalshift.data.examples import Examples
from causalshift.data.names import fold, some
from causalshift.data.store import META
from causalshift.errors import CausalShiftError

USUAL = {
    "path": ("path", "image", "file", "filename", "file_name", "img_filename"),
    "label": ("label", "class", "y"),
    "domain": ("domain",),
    "split": ("split",),
    "together": ("together",),
}


def read_manifest(path: Path, options: DataOptions, labelled: bool) -> Examples:
    wanted = {role: (fold(name),) if (name := getattr(options.columns, role)) else USUAL[role] for role in USUAL}
    table = read_delimited(path, wanted["path"])
    folded = {fold(name): name for name in table}
    roles = {}
    for role, names in wanted.items():
        if found := [folded[name] for name in names if name in folded]:
            roles[role] = found[0]
        elif role == "path" or (role == "label" and labelled) or getattr(options.columns, role):
            raise CausalShiftError(f"{path} has no {role} column. Set data.columns.{role} to one of {some(table)}.")
    for name, mapping in options.names.items():
        stored = roles.get(name) or folded[fold(name)]
        table[stored] = table[stored].replace(mapping)
    rows = pd.DataFrame({"id" if role == "path" else role: table[name] for role, name in roles.items()})
    for name in table:
        if name not in roles.values():
            rows[META + name] = table[name]
    root = Path(options.root) if options.root else path.parent
    examples = Examples.of_files(rows.reset_index(drop=True), [root / name for name in rows["id"]], "a manifest")
    examples.files.append(path)
    return examples
