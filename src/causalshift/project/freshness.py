"""Whether a project's results are those of its present parameters and files.

DVC is asked, rather than the clock: a comment added to params.yaml changes nothing, and `git checkout` changes
everything while leaving new dates.
"""

import os
from pathlib import Path
from typing import Any

from causalshift.config.migration import FORMAT_1_DEFAULTS, without_format_1_defaults
from causalshift.config.params import Params, load_params
from causalshift.errors import CausalShiftError, notice
from causalshift.files import read_json
from causalshift.keys import digest
from causalshift.stages import layout
from causalshift.stages.table import BEHIND_RESULTS, SECTIONS_FORMAT, section_hashes
from causalshift.words import some


def check_project(destination: Path) -> Params:
    """Refuse unless `repro` has run through to the verdict here, and will leave `destination` alone next time."""
    if not (layout.PARAMS.is_file() and Path("dvc.yaml").is_file()):
        raise CausalShiftError(
            f"{Path.cwd()} is not a project: it has no params.yaml and dvc.yaml. Run export in the folder that "
            "`causalshift init` made."
        )
    if missing := [path for path in (layout.RESULTS, layout.VERDICT) if not path.is_file()]:
        raise CausalShiftError(
            f"There is nothing to export yet: {missing[0]} is missing. Run `causalshift repro` first, or "
            "`dvc pull` if it was run elsewhere."
        )
    status, outputs = _ask_dvc()
    for output in (*outputs, layout.work_folder()):
        if destination.resolve().is_relative_to(output.resolve()):
            raise CausalShiftError(
                f"{destination} is part of {os.path.relpath(output)}, which the pipeline deletes and writes again. "
                "Name a folder outside it."
            )
    params = load_params()
    if changed := _changes(status) or [f"{name} in {layout.PARAMS}" for name in _changed_sections(params)]:
        raise CausalShiftError(
            f"The results are out of date: {some(changed, 5)} changed since they were made. Run `causalshift repro`, "
            "or undo the change."
        )
    return params


def _changed_sections(params: Params) -> list[str]:
    """dvc.yaml lists only some of what a stage reads."""
    if not layout.SECTIONS.is_file():
        notice(
            f"There is no {layout.SECTIONS}, so only the parameters that dvc.yaml lists were checked. If you changed "
            "others since these results were made, run `causalshift repro` first."
        )
        return []
    stored, hashes = read_json(layout.SECTIONS, SECTIONS_FORMAT), section_hashes(params, BEHIND_RESULTS)
    if stored["format"] == 1:
        hashes |= {name: digest(without_format_1_defaults(name, getattr(params, name))) for name in FORMAT_1_DEFAULTS}
    changed = [name for name, now in hashes.items() if stored["sections"].get(name, now) != now]
    # The others follow from keys of the file, and mean nothing to its writer.
    written = [name for name in changed if name.partition(".")[0] in Params.model_fields]
    return [name for name in written if name.rpartition(".")[0] not in written] or changed


def _ask_dvc() -> tuple[dict[str, list[Any]], list[Path]]:
    """The status of the stages on the way to the results, and every stage's outputs."""
    from dvc.exceptions import DvcException
    from dvc.repo import Repo

    try:
        with Repo(".") as repo:
            stages = [
                out.stage.addressing
                for path in (layout.RESULTS, layout.VERDICT)
                for out in repo.find_outs_by_path(str(path))
            ]
            # After `status`, DVC would read its files again.
            outputs = [Path(out.fs_path) for out in repo.index.outs]
            return repo.status(targets=sorted(set(stages)), with_deps=True), outputs
    except DvcException as error:
        raise CausalShiftError(f"DVC cannot tell whether the results are up to date: {error}") from error


def _changes(status: dict[str, list[Any]]) -> list[str]:
    """The parameters, or failing that the files and stages, that differ from dvc.lock."""
    parameters, others = [], []
    for stage, entries in status.items():
        for entry in entries:
            if isinstance(entry, str):
                others += [] if entry == "always changed" else [f"the stage {stage}"]
                continue
            for path, state in (item for files in entry.values() for item in files.items()):
                if isinstance(state, dict):
                    parameters += [f"{key} in {path}" for key in state]
                elif state != "not in cache":
                    others.append(path)
    return list(dict.fromkeys(parameters or others))
