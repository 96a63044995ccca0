"""The stages of the causal chain, and the ablation that is made of the same phases."""

import shutil
from functools import partial

from causalshift import layout
from causalshift.config.params import CHAIN, Params
from causalshift.data.store import read_splits
from causalshift.errors import notice
from causalshift.files import atomic_folder, write_json
from causalshift.training.many import Job, train_all
from causalshift.training.plan import Plan, chain_plan
from causalshift.training.stored import FORMAT, method_folder, pass_on, read_method, selection_name, write_method
from causalshift.training.work import cached


def run_module(module: str, params: Params) -> None:
    """Add one module to the loss and train its share of the steps, going on from the last enabled stage."""
    position = CHAIN.index(module)
    if module not in params.chain:
        cause = f"enable.{module} is false" if not getattr(params.enable, module) else "it needs dag, which is off"
        reason = f"{module} is skipped: {cause}. Later stages go on from the last enabled one."
        notice(reason)
        pass_on(module, CHAIN[position - 1], reason)
        return
    if position:
        _adopt(CHAIN[position - 1])
    _train(params, module, chain_plan(params, params.chain).first(params.chain.index(module) + 1), with_state=True)


def run_causal(params: Params) -> None:
    """Spend the steps that skipped stages left over, so that `causal` always has the baselines' budget."""
    _adopt(CHAIN[-1])
    _train(params, "causal", chain_plan(params, params.chain), with_state=False)


def run_ablation(params: Params) -> None:
    for module in CHAIN[:-1] if params.ablation else ():
        _adopt(module)
    jobs = {name: _jobs(params, chain_plan(params, modules)) for name, modules in params.ablation.items()}
    train_all(params, [job for row in jobs.values() for job in row], "ablation")
    with atomic_folder(layout.MODELS / "ablation") as out:
        write_json(out / "methods.json", {"format": FORMAT, "methods": list(jobs)})
        for name, row in jobs.items():
            fits = [job.place for job in row]
            write_method(out / method_folder(name).name, name, selection_name(params.train.select), fits)


def _jobs(params: Params, plan: Plan) -> list[Job]:
    return [Job(params, plan, split, seed) for split in read_splits(layout.PREPARED) for seed in params.seeds]


def _train(params: Params, name: str, plan: Plan, with_state: bool) -> None:
    jobs = _jobs(params, plan)
    train_all(params, jobs, name)
    fits = [job.place for job in jobs]
    write_method(method_folder(name), name, selection_name(params.train.select), fits, with_state=with_state)


def _adopt(stage: str) -> None:
    """Put an earlier stage's fits into the work folder, which lacks them after `dvc pull` or `causalshift clean`."""
    for fit in read_method(stage).fits:
        copy = partial(shutil.copytree, fit.folder, copy_function=shutil.copyfile, dirs_exist_ok=True)
        cached("fits", fit.record()["key"], copy)
