"""The bias stage: capture each named bias in each split. With none it writes a marker, and torch is not imported."""

import itertools

from causalshift.bias.named_biases import named_bias
from causalshift.config.params import Params
from causalshift.execution.runtime import Runtime
from causalshift.files import atomic_folder, write_json
from causalshift.inputs.kinds.registry import prepared_kind
from causalshift.stages import layout
from causalshift.stages.artifacts.biases import FORMAT, write_bias


def run(params: Params, runtime: Runtime) -> None:
    for name in params.biases:
        named_bias(name, prepared_kind(layout.PREPARED))
    with atomic_folder(layout.BIAS) as out:
        write_json(out / "biases.json", {"format": FORMAT, "names": params.biases})
        if not params.biases:
            return
        from causalshift.bias.capture import capture
        from causalshift.stages.artifacts.examples import load_studies
        from causalshift.stages.options import capturing_of

        for study, name in itertools.product(load_studies(), params.biases):
            captured = capture(capturing_of(params), study.source, name, runtime)
            write_bias(out, study.split, study.source().rows, captured)
            if not any(map(any, captured.sets.values())):
                runtime.notify(f"The bias {name} has no source example where {captured.summary['feature']}.")
