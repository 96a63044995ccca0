"""The stages of the causal chain, and the ablation that is made of the same phases."""

from functools import partial

from causalshift.config.names import CHAIN
from causalshift.config.params import Params
from causalshift.data.store.prepared import read_splits
from causalshift.errors import notice
from causalshift.execution.cache import cached
from causalshift.files import atomic_folder, write_json
from causalshift.methods.candidates import candidates
from causalshift.methods.choosing import Searches, choose_all, write_search
from causalshift.stages import layout
from causalshift.stages.artifacts.models import FORMAT, copy_fit, method_folder, pass_on, read_method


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
    _train(params, module, phases=params.chain.index(module) + 1)


def run_causal(params: Params) -> None:
    """Spend the steps that skipped stages left over, so that `causal` always has the baselines' budget."""
    _adopt(CHAIN[-1])
    _train(params, "causal")


def run_ablation(params: Params) -> None:
    for module in CHAIN[:-1] if params.ablation else ():
        _adopt(module)
    rows = {name: _searches(params, name) for name in params.ablation}
    chosen = choose_all(params, rows, "ablation", params.search.rules)
    with atomic_folder(layout.MODELS / "ablation") as out:
        write_json(out / "methods.json", {"format": FORMAT, "methods": list(rows)})
        for name, searches in rows.items():
            write_search(out / method_folder(name).name, name, searches, chosen[name], params.train.select)


def _searches(params: Params, name: str, phases: int | None = None) -> Searches:
    splits = read_splits(layout.PREPARED)
    return [candidates(params, name, split, seed, phases) for split in splits for seed in params.seeds]


def _train(params: Params, name: str, phases: int | None = None) -> None:
    """A stage trains every draw and stores the one that leads so far. The others wait in the work folder."""
    searches = _searches(params, name, phases)
    chosen = choose_all(params, {name: searches}, name, () if phases else params.search.rules)[name]
    write_search(method_folder(name), name, searches, chosen, params.train.select, with_state=bool(phases))


def _adopt(stage: str) -> None:
    """Put an earlier stage's fits into the work folder, which lacks them after `dvc pull` or `causalshift clean`."""
    for fit in read_method(stage).fits:
        cached("fits", fit.record()["key"], partial(copy_fit, fit.folder, with_state=True))
