"""The prepare stage: the only one that reads the user's files."""

from causalshift.config.params import Params
from causalshift.data.prepare import prepare
from causalshift.data.store.prepared import FORMAT
from causalshift.execution.runtime import Runtime
from causalshift.files import atomic_folder, write_json
from causalshift.inputs.kinds.registry import kind_of
from causalshift.stages import layout


def run(params: Params, runtime: Runtime) -> None:
    with atomic_folder(layout.PREPARED) as out:
        prepare(kind_of(params.data), params.data, out, runtime.notify)
        # Stages depend on these folders, so one that is not used holds a marker.
        for folder in (out / "pixels", out / "texts", out / "deployment"):
            if not folder.exists():
                write_json(folder / "unused.json", {"format": FORMAT})
