"""Where a project's work runs and is kept."""

from dataclasses import replace
from functools import partial

from causalshift.config.params import Params
from causalshift.execution.runtime import Runtime
from causalshift.files import located, write_text
from causalshift.stages import layout
from causalshift.training.process import set_up


def project_runtime(params: Params) -> Runtime:
    plugins = tuple(str(located(file).absolute()) for file in params.plugins)
    return Runtime(layout.work_folder().absolute(), params.run, plugins, partial(set_up, plugins))


def with_hardware(params: Params, runtime: Runtime) -> Runtime:
    """Under Slurm, one node is asked once a run whether it has bfloat16, since that is part of a fit's key."""
    large = params.backbone.tune or params.backbone.name == "convnet" or params.bias.encoders
    if params.run.executor != "slurm" or not (large or runtime.device == "cuda"):
        return runtime
    if not layout.HARDWARE.exists():
        from causalshift.execution.jobs import run_jobs
        from causalshift.training.precision import has_fast_bfloat16

        write_text(layout.HARDWARE, str(run_jobs(has_fast_bfloat16, [(runtime.device,)], runtime, "hardware")[0]))
    return replace(runtime, fast_bfloat16=layout.HARDWARE.read_text(encoding="utf-8") == "True")
