"""Make a DVC project outside the checkout, run DVC in it, and clear its old working files."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

from causalshift.config.base import naming_keys
from causalshift.config.data import Columns
from causalshift.config.params import Params, load_params
from causalshift.errors import CausalShiftError, notice, suggest
from causalshift.files import remove
from causalshift.pipeline import STAGES, SUMMARY_FOLLOWS, print_summary
from causalshift.stages import layout

PACKAGE = Path(__file__).parents[1]
PRESETS = {path.stem: path for path in sorted((PACKAGE / "presets").glob("*.yaml"))}
# The template's own line for data.source, where a preset has no data but the user's.
OWN_DATA = "--data"
# The same for a test set: a preset knows how it is scored, and not where it is.
OWN_TEST = "--test"
COPIED = (
    "dvc.yaml",
    ".dvc/config",
    ".dvc/.gitignore",
    ".dvcignore",
    ".gitattributes",
    "models/.gitignore",
    "reports/.gitignore",
    *(f"stages/{stage}.py" for stage in STAGES),
)
IGNORED = "/.causalshift\n/.venv\n/artifacts\n/dvc_plots\n__pycache__\n"


def template() -> Path:
    """The project files: inside an installed wheel, or the checkout itself."""
    packed = PACKAGE / "_project"
    return packed if packed.is_dir() else PACKAGE.parents[1]


def init(
    folder: Path,
    preset: str | None = None,
    data: str | None = None,
    settings: Sequence[str] = (),
    tests: Sequence[str] = (),
) -> None:
    """Write a project into a new or existing folder. No file that is already there is changed.

    Each of `settings` is KEY=VALUE, and each of `tests` NAME=PATH.
    """
    values = _parameters(preset or (_preset_for(data, settings) if data else "digits"), data, settings, tests)
    for path in (folder, *folder.parents):
        if path.exists() and not path.is_dir():
            raise CausalShiftError(f"{path} is a file. Name a new or existing folder.")
    if taken := _in_the_way(folder):
        raise CausalShiftError(
            f"{folder} already has {', '.join(taken[:3])}, and init overwrites nothing. Name another."
        )
    if data and folder.resolve().is_relative_to(Path(values["data"]["source"])):
        raise CausalShiftError(
            f"{folder} is inside the data, where its pictures would be read as examples. Name another."
        )
    for name in COPIED:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(template() / name, folder / name)
    _yaml().dump(values, folder / "params.yaml")
    if (folder / ".gitignore").exists():
        notice(f"{folder / '.gitignore'} is yours and was left alone. Add these to it: {', '.join(IGNORED.split())}")
    else:
        (folder / ".gitignore").write_text(IGNORED, encoding="utf-8")
    if shutil.which("git") and not (folder / ".git").exists():
        subprocess.run(["git", "init", "--quiet"], cwd=folder, check=True)


def _in_the_way(folder: Path) -> list[str]:
    """What init would write over, and what DVC would delete before the stage whose output has that name."""
    stages = _yaml().load(template() / "dvc.yaml")["stages"].values()
    outputs = [entry for stage in stages for entry in (*stage["outs"], *stage.get("metrics", ()))]
    # An output with options is a mapping with its path as the only key.
    names = [*COPIED, "params.yaml", "dvc.lock", *(out if isinstance(out, str) else next(iter(out)) for out in outputs)]
    folders = sorted({name.partition("/")[0] for name in names if "/" in name})
    return [name for name in names if os.path.lexists(folder / name)] + [
        name for name in folders if (folder / name).is_file()
    ]


def _yaml() -> YAML:
    yaml = YAML()
    yaml.width = 4096
    yaml.representer.add_representer(
        type(None), lambda dumper, _: dumper.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    return yaml


def _preset_for(data: str, settings: Sequence[str]) -> str:
    from causalshift.data.readers.recognition import recognise

    values: dict[str, Any] = {}
    for setting in settings:
        _merge(values, _setting(setting))
    given = values["data"] if isinstance(values.get("data"), Mapping) else {}
    with naming_keys("data", "columns"):
        columns = Columns.model_validate(given.get("columns") or {})
    return "text" if (given.get("kind") or recognise(Path(data).expanduser(), columns)) == "text" else "photos"


def _absolute(path: str, flag: str) -> str:
    if not Path(path).expanduser().exists():
        raise CausalShiftError(f"{flag}: there is no file or folder {path}.")
    # `dvc exp run --temp` works in a copy of the project, where a relative path leads nowhere.
    return str(Path(path).expanduser().resolve())


def named_paths(tests: Sequence[str]) -> dict[str, str]:
    """The absolute path of each NAME=PATH that --test was given."""
    paths = {}
    for text in tests:
        name, _, path = text.partition("=")
        if not name or not path or name in paths:
            raise CausalShiftError(f"--test takes NAME=PATH, with a new name each time, not {text!r}.")
        paths[name] = _absolute(path, f"--test {name}")
    return paths


def _parameters(preset: str, data: str | None, settings: Sequence[str], tests: Sequence[str]) -> Any:
    if preset not in PRESETS:
        raise CausalShiftError(f"There is no preset {preset!r}.{suggest(preset, PRESETS)} Known: {', '.join(PRESETS)}.")
    values = _yaml().load(template() / "params.yaml")
    _merge(values, _yaml().load(PRESETS[preset]))
    if data:
        values["data"]["source"] = _absolute(data, "--data")
    offered: Any = values["data"].get("tests") or {}
    names = list(offered)
    for name, path in named_paths(tests).items():
        _merge(values["data"], {"tests": {name: {"source": path}}})
    for setting in settings:
        _merge(values, _setting(setting))
    absent = [name for name in names if isinstance(offered[name], Mapping) and offered[name]["source"] == OWN_TEST]
    for name in absent:
        del offered[name]
    if absent and not offered:
        offered.fa.set_flow_style()  # emptied in block style, it would be written as invalid YAML
    with naming_keys():
        params = Params.model_validate(values)
    if params.data.source == OWN_DATA:
        raise CausalShiftError(f"The {preset} preset needs --data with the path of your copy of the data.")
    if absent:
        notice(f"The {preset} preset's test sets without a --test NAME=PATH were left out: {', '.join(absent)}.")
    if params.backbone.pretrained and Path(params.backbone.name).exists():
        values["backbone"]["name"] = str(Path(params.backbone.name).resolve())
    return values


def _setting(text: str) -> Any:
    key, equals, value = text.partition("=")
    if not equals:
        raise CausalShiftError(f"--set takes KEY=VALUE, such as train.steps=300, not {text!r}.")
    try:
        nested = _yaml().load(value)
    except YAMLError as error:
        raise CausalShiftError(f"--set {key}: {value!r} is not valid YAML.") from error
    for part in reversed(key.split(".")):
        nested = {part: nested}
    return nested


def _merge(values: Any, changes: Mapping[str, Any]) -> None:
    for key, value in changes.items():
        if isinstance(value, Mapping) and isinstance(values.get(key), Mapping) and values[key]:
            _merge(values[key], value)
        else:
            values[key] = value


def repro(arguments: Sequence[str]) -> int:
    """`dvc repro`, with this environment's `python` first on PATH."""
    load_params()
    first = [str(Path(sys.executable).parent), sysconfig.get_path("scripts")]
    environment = os.environ | {"PATH": os.pathsep.join([*first, os.environ.get("PATH", os.defpath)])}
    dvc = [sys.executable, "-m", "dvc"]
    in_git = any((folder / ".git").exists() for folder in (Path.cwd(), *Path.cwd().parents))
    if not in_git and not Path(".dvc/config.local").exists():
        notice("This folder is not a git repository, so DVC runs without one. `dvc exp` and `metrics diff` need git.")
        subprocess.run([*dvc, "config", "--local", "core.no_scm", "true"], check=True)
    whole = set(arguments) <= {"-f", "--force", "-q", "--quiet", "--no-run-cache", "--pull"}
    with subprocess.Popen(
        [*dvc, "repro", *arguments], env=environment | ({SUMMARY_FOLLOWS: "1"} if whole else {})
    ) as run:
        status = run.wait()
    if whole and status == 0:
        print_summary()
    return status


def clean(everything: bool = False) -> int:
    """Remove working files that the present outputs do not name, or all of them. Returns the bytes freed."""
    load_params()
    records = [
        file
        for folder in (layout.MODELS, layout.ENVIRONMENTS, layout.FEATURES, layout.BIAS)
        for file in folder.rglob("*.json")
    ]
    named = (
        set()
        if everything
        else {key for file in records for key in re.findall(rb"\b[0-9a-f]{24}\b", file.read_bytes())}
    )
    freed = 0
    for entry in layout.work_folder().glob("*/*"):
        key = re.search(r"\b[0-9a-f]{24}\b", entry.name)
        if key and key[0].encode() not in named:
            freed += sum(file.stat().st_size for file in (entry, *entry.rglob("*")) if file.is_file())
            remove(entry)
    return freed
