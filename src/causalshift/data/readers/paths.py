"""Find the files that a user names."""

from pathlib import Path

from causalshift.errors import CausalShiftError, suggest
from causalshift.files import located


def existing(name: str, key: str = "data.source") -> Path:
    """The path that a parameter names, or an error that says what is wrong with it."""
    path = located(name)
    if path.exists():
        return path
    beside = [str(other) for other in path.parent.iterdir()] if path.parent.is_dir() else []
    hint = suggest(path.name, [Path(other).name for other in beside])
    where = "" if path.is_absolute() else f" in {Path.cwd()}"
    raise CausalShiftError(f"There is no file or folder {name}{where} ({key}).{hint}")
