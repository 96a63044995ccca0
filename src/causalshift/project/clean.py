"""Clear a project's old working files."""

import re

from causalshift.config.params import load_params
from causalshift.execution.cache import own_entries
from causalshift.files import remove
from causalshift.stages import layout


def clean(everything: bool = False) -> int:
    """Remove our own working files that the present outputs do not name, or all of them. Returns the bytes freed."""
    load_params()
    folders = () if everything else (layout.MODELS, layout.ENVIRONMENTS, layout.FEATURES, layout.BIAS)
    records = (file.read_bytes() for folder in folders for file in folder.rglob("*.json"))
    named = {key.decode() for record in records for key in re.findall(rb"\b[0-9a-f]{32}\b", record)}
    freed = 0
    for key, entry in own_entries(layout.work_folder()):
        if key not in named:
            freed += sum(file.stat().st_size for file in (entry, *entry.rglob("*")) if file.is_file())
            remove(entry)
    return freed
