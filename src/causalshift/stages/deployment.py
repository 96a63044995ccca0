"""The deployment stage: check the unlabelled deployment data, and train ERM with the links cut that changed there.

It is the only stage before `evaluate` that sees those inputs, and the choice of a method never reads what it writes.
"""

from dataclasses import replace
from functools import partial

from causalshift.config.names import FOR_DEPLOYMENT
from causalshift.config.params import Params
from causalshift.execution.runtime import Runtime
from causalshift.files import atomic_folder, write_json
from causalshift.stages import layout
from causalshift.stages.artifacts.deployment import FORMAT, read_adjusted, write_checked


def run(params: Params, runtime: Runtime) -> None:
    if not params.deploys:
        for folder in (layout.DEPLOYMENT, layout.MODELS / FOR_DEPLOYMENT):
            with atomic_folder(folder) as out:
                write_json(out / "unused.json", {"format": FORMAT})
        return
    from causalshift.data.store.prepared import deployment_rows
    from causalshift.methods.choosing import fit_methods
    from causalshift.methods.deploying import Deploying
    from causalshift.stages.artifacts.examples import load_studies
    from causalshift.stages.artifacts.models import read_method, write_method
    from causalshift.stages.choice import chosen
    from causalshift.stages.options import method_of, search_of

    studies, rows, seed = load_studies(), deployment_rows(layout.PREPARED), params.seeds[0]
    shipped = [chosen(params, [study]).ship for study in studies]
    whole = chosen(params, studies).ship
    with atomic_folder(layout.DEPLOYMENT) as out:
        for study, ship in zip(studies, shipped, strict=True):
            deploying = Deploying(study, rows, search_of(params), params.names, seed, runtime)
            fits = filter(None, (read_method(name).find(study.split.name, seed) for name in {ship, whole}))
            checks = {fit.method: deploying.of_model(fit) for fit in fits}
            adjusted = {each: deploying.adjusted(study.detection(each)) for each in params.seeds}
            write_checked(out / study.split.folder, checks, adjusted)
    adjusted_studies = [replace(study, detection=partial(read_adjusted, study.split)) for study in studies]
    method = method_of(params, FOR_DEPLOYMENT)
    write_method(fit_methods([method], adjusted_studies, params.seeds, runtime, FOR_DEPLOYMENT)[0])
