"""Hashes, and the one rule for cache keys: a key holds all that can change the numbers, and nothing else."""

import ast
import hashlib
import io
import json
import sys
import tokenize
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote

from pydantic_core import to_jsonable_python

PACKAGE = Path(__file__).parent
# These decide where work runs and how it is worded, or only list what could be used.
NOT_HASHED = tuple(
    f"causalshift.{name}." for name in ("execution", "errors", "words", "objectives.registry", "inputs.kinds.registry")
)
# It imports every section's options. A module that reads a section imports that section itself.
ALL_OPTIONS = "causalshift.config.params"
# The libraries that compute results, by the names under which they are imported and installed.
LIBRARIES = {name: name for name in ("numpy", "scipy", "timm", "torch", "torchvision", "transformers")} | {
    "PIL": "pillow",
    "pytorch_lightning": "pytorch-lightning",
    "sklearn": "scikit-learn",
}


def cache_key(code: Iterable[str], *given: Any) -> str:
    """The key of what the modules in `code` compute from `given`: hashes of the inputs, and the options.

    It covers all that those modules import from the package, and the minor versions of the libraries among that.
    """
    hashes: dict[str, str] = {}
    libraries: set[str] = set()
    waiting = list(code)
    while waiting:
        if (name := waiting.pop()) not in hashes and not f"{name}.".startswith(NOT_HASHED):
            hashes[name], imports = _read(name)
            libraries |= {each.partition(".")[0] for each in imports} & LIBRARIES.keys()
            waiting += [each for each in imports if name != ALL_OPTIONS and _is_ours(each)]
    versions = {name: _minor_version(name) for name in libraries}
    return sealed(digest(sorted(hashes.values()), versions, to_jsonable_python(given)))


def sealed(digits: str) -> str:
    """24 hex digits and eight that check them. No user's file has such a name by chance, which `clean` relies on."""
    return digits + digest("causalshift", digits)[:8]


def is_sealed(name: str) -> bool:
    return sealed(name[:24]) == name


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


def _assets(folder: Path, names: set[str]) -> Iterator[Path]:
    """Templates and the like: what lies beside a module, is named in it, and is not Python."""
    for beside in sorted(folder.iterdir()):
        if beside.name in names - {"__pycache__"} and not (beside / "__init__.py").exists():
            yield from (file for file in [beside, *sorted(beside.rglob("*"))] if file.is_file())


@cache
def _minor_version(library: str) -> list[str]:
    return version(LIBRARIES[library]).split(".")[:2]


def _path(module: str) -> Path:
    return PACKAGE.joinpath(*module.split(".")[1:]).with_suffix(".py")


@cache
def _is_ours(module: str) -> bool:
    return module.startswith("causalshift.") and _path(module).is_file()


@cache
def _read(module: str) -> tuple[str, list[str]]:
    """The hash of a module, and what it imports when it runs. One from outside the package may have no file."""
    path = _path(module) if _is_ours(module) else Path(getattr(sys.modules.get(module), "__file__", None) or "")
    if not path.is_file():
        return module, []
    with tokenize.open(path) as file:
        source = file.read()
    imports, texts, unread = [], set(), set[int]()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node):
            unread.update(range(node.body[0].lineno, (node.body[0].end_lineno or 0) + 1))
        elif isinstance(node, ast.If) and getattr(node.test, "id", None) == "TYPE_CHECKING":
            unread.update(range(node.lineno, (node.end_lineno or 0) + 1))
        elif isinstance(node, ast.ImportFrom) and node.lineno not in unread:
            imports += [node.module or "", *(f"{node.module}.{alias.name}" for alias in node.names)]
        elif isinstance(node, ast.Import) and node.lineno not in unread:
            imports += [alias.name for alias in node.names]
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            texts.add(node.value)
    # The text is hashed, because what `ast.unparse` writes varies with Python's version.
    tokens = tokenize.generate_tokens(io.StringIO(source).readline) if "#" in source else ()
    comments = dict(token.start for token in tokens if token.type == tokenize.COMMENT)
    lines = [line[: comments.get(at)].rstrip() for at, line in enumerate(source.split("\n"), 1) if at not in unread]
    assets = _assets(path.parent, texts) if _is_ours(module) else ()
    return digest(list(filter(None, lines)), list(map(file_digest, assets))), imports
