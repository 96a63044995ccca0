"""Hashes of the package's own code, so that a change redoes the work it can affect and no other."""

import ast
import hashlib
import json
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import quote

PACKAGE = Path(__file__).parent
# It imports every section's options. A module that reads a section imports that section itself.
ALL_OPTIONS = "causalshift.config.params"


@cache
def code_fingerprint(module: str) -> str:
    """A hash of a module and all that it imports from the package, blind to comments, docstrings and layout."""
    hashes: dict[str, str] = {}
    waiting = [module]
    while waiting:
        name = waiting.pop()
        if name not in hashes:
            hashes[name], imports = _read(name)
            waiting += imports if name != ALL_OPTIONS else []
    return digest(hashes)


def _path(module: str) -> Path:
    return PACKAGE.joinpath(*module.split(".")[1:]).with_suffix(".py")


@cache
def _read(module: str) -> tuple[str, list[str]]:
    path = _path(module)
    tree = ast.parse(path.read_bytes())
    imports, texts = [], set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node):
            node.body = node.body[1:]
        elif isinstance(node, ast.ImportFrom):
            imports += [node.module or "", *(f"{node.module}.{alias.name}" for alias in node.names)]
        elif isinstance(node, ast.Import):
            imports += [alias.name for alias in node.names]
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            texts.add(node.value)
    ours = [name for name in imports if name.startswith("causalshift.") and _path(name).is_file()]
    return digest(ast.unparse(tree), [file_digest(asset) for asset in _assets(path.parent, texts)]), ours


def _assets(folder: Path, names: set[str]) -> Iterator[Path]:
    """Templates and the like: what lies beside a module, is named in it, and is not Python."""
    for beside in sorted(folder.iterdir()):
        if beside.name in names and not (beside / "__init__.py").exists():
            yield from (file for file in [beside, *sorted(beside.rglob("*"))] if file.is_file())


def digest(*parts: Any) -> str:
    """A short, stable hash of JSON-like values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:24]


def file_digest(path: Path) -> str:
    """The SHA-256 of a file's bytes."""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def slug(name: str) -> str:
    """A file name for a user's text: itself when it is short, plain and lower case, else marked by a hash."""
    if name == name.lower() == quote(name, safe="") and 0 < len(name) <= 60 and name[0].isalnum() and "." not in name:
        return name
    plain = "".join(letter if letter.isascii() and letter.isalnum() else "_" for letter in name)
    return f"{plain[:40]}-{digest(name)[:8]}"
