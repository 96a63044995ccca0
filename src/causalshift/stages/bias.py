"""The bias stage: capture each named bias in each split. With none it writes a marker, and torch is not imported."""

from functools import partial

from causalshift.bias.named_biases import prepared_bias
from causalshift.config.params import Params
from causalshift.data.store.prepared import read_splits
from causalshift.errors import notice
from causalshift.files import atomic_folder, write_json
from causalshift.stages import layout
from causalshift.stages.artifacts.biases import FORMAT, write_bias


def run(params: Params) -> None:
    for name in params.biases:
        prepared_bias(name)
    with atomic_folder(layout.BIAS) as out:
        write_json(out / "biases.json", {"format": FORMAT, "names": params.biases})
        if not params.biases:
            return
        from causalshift.bias.capture import capture
        from causalshift.inputs.source import load_source

        for split in read_splits(layout.PREPARED):
            for name in params.biases:
                captured = capture(params, partial(load_source, split), name)
                write_bias(out, split, load_source(split).rows, captured)
                if not (captured.easy.any() or captured.challenge.any()):
                    notice(f"The bias {name} has no source example where {captured.summary['feature']}.")
