"""Make a DVC project outside the checkout."""

import json
import os
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from causalshift.config.base import naming_keys
from causalshift.config.data import DataOptions, Hints
from causalshift.config.params import params_from
from causalshift.errors import CausalShiftError, notice, suggest
from causalshift.project.settings import as_read, merge, setting, yaml
from causalshift.stages.table import STAGES

if TYPE_CHECKING:
    from causalshift.inputs.kinds.base import Kind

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
    labels: str | None = None,
) -> None:
    """Write a project into a new or existing folder. No file that is already there is changed.

    Each of `settings` is KEY=VALUE, and each of `tests` NAME=PATH.
    """
    if labels and not data:
        raise CausalShiftError("--labels is the table that labels what is in --data. Give both.")
    # JSON is YAML, and keeps any path a string.
    settings = (
        [f"data.labels={json.dumps(absolute(labels, '--labels'), ensure_ascii=False)}", *settings]
        if labels
        else settings
    )
    if data and not preset:
        kind = _kind_for(data, settings)
        preset, settings = kind.preset, [f"data.kind={kind.name}", *settings]
    values = _parameters(preset or "digits", data, settings, tests)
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
    if data:
        _check_data(DataOptions.model_validate(as_read(values)["data"]))
    for name in COPIED:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(template() / name, folder / name)
    yaml().dump(values, folder / "params.yaml")
    if os.path.lexists(folder / ".gitignore"):
        notice(f"{folder / '.gitignore'} is yours and was left alone. Add these to it: {', '.join(IGNORED.split())}")
    else:
        (folder / ".gitignore").write_text(IGNORED, encoding="utf-8")
    if shutil.which("git") and not (folder / ".git").exists():
        subprocess.run(["git", "init", "--quiet"], cwd=folder, check=True)


def _in_the_way(folder: Path) -> list[str]:
    """What init would write over, and what DVC would delete before the stage whose output has that name."""
    stages = yaml().load(template() / "dvc.yaml")["stages"].values()
    outputs = [entry for stage in stages for entry in (*stage["outs"], *stage.get("metrics", ()))]
    # An output with options is a mapping with its path as the only key.
    names = [*COPIED, "params.yaml", "dvc.lock", *(out if isinstance(out, str) else next(iter(out)) for out in outputs)]
    folders = sorted({name.partition("/")[0] for name in names if "/" in name})
    return [name for name in names if os.path.lexists(folder / name)] + [
        name for name in folders if (folder / name).is_file()
    ]


def _kind_for(data: str, settings: Sequence[str]) -> type["Kind"]:
    from causalshift.inputs.kinds.registry import kind_named, recognise

    values: dict[str, Any] = {}
    for each in settings:
        merge(values, setting(each))
    given = as_read(values)["data"] if isinstance(values.get("data"), Mapping) else {}
    keys = ("columns", "labels", "root", "generator", *Hints.model_fields)
    telling = {key: given[key] for key in keys if key in given}
    with naming_keys("data"):
        options = DataOptions(source=absolute(data, "--data"), **telling)
    return kind_named(str(given["kind"])) if given.get("kind") else recognise(options)


def _check_data(options: DataOptions) -> None:
    """List it, and decode up to the first example that can be. `check` and `prepare` go through them all."""
    from causalshift.data.examples import Unreadable
    from causalshift.data.survey import open_listing
    from causalshift.inputs.kinds.registry import kind_of

    try:
        listing = open_listing(kind_of(options), options.model_copy(update={"holdout": ()}))
        items = listing.kind.read(listing.examples)
        if isinstance(first := next(items), Unreadable) and all(isinstance(item, Unreadable) for item in items):
            raise CausalShiftError(f"{first} Nor can any other {listing.kind.noun} in {options.source} be read.")
    except CausalShiftError as error:
        hint = " Here a key is set with -S KEY=VALUE." * ("data." in str(error))
        raise CausalShiftError(f"{error}{hint} No project was made.") from error


def absolute(path: str, flag: str) -> str:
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
        paths[name] = absolute(path, f"--test {name}")
    return paths


def _parameters(preset: str, data: str | None, settings: Sequence[str], tests: Sequence[str]) -> Any:
    if preset not in PRESETS:
        raise CausalShiftError(f"There is no preset {preset!r}.{suggest(preset, PRESETS)} Known: {', '.join(PRESETS)}.")
    values = yaml().load(template() / "params.yaml")
    merge(values, yaml().load(PRESETS[preset]))
    if data:
        values["data"]["source"] = absolute(data, "--data")
    offered: Any = values["data"].get("tests") or {}
    names = list(offered)
    for name, path in named_paths(tests).items():
        merge(values["data"], {"tests": {name: {"source": path}}})
    for each in settings:
        merge(values, setting(each))
    absent = [name for name in names if isinstance(offered[name], Mapping) and offered[name]["source"] == OWN_TEST]
    for name in absent:
        del offered[name]
    if absent and not offered:
        offered.fa.set_flow_style()  # emptied in block style, it would be written as invalid YAML
    params = params_from(as_read(values))
    if params.data.source == OWN_DATA:
        raise CausalShiftError(f"The {preset} preset needs --data with the path of your copy of the data.")
    if absent:
        notice(f"The {preset} preset's test sets without a --test NAME=PATH were left out: {', '.join(absent)}.")
    if params.backbone.pretrained and Path(params.backbone.name).exists():
        values["backbone"]["name"] = str(Path(params.backbone.name).resolve())
    return values
