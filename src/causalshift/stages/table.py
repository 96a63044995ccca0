"""The stages, each with all that it reads of params.yaml.

This is the one declaration. A stage is handed nothing else, its fingerprint is made of these values, and `export`
compares them with those under which the results were made.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from types import SimpleNamespace
from typing import Any, cast

from pydantic import TypeAdapter

from causalshift.config.names import CAUSAL, CHAIN
from causalshift.config.params import Params
from causalshift.keys import digest


@dataclass(frozen=True)
class Stage:
    """`module.run(params, runtime, *arguments)` does the work. `reads` are dotted keys, or properties of `Params`."""

    module: str
    reads: tuple[str, ...] = ()
    arguments: tuple[str, ...] = ()
    trains: bool = False

    def given(self, params: Params) -> Params:
        """What the stage declares, under the same names. Reading anything else is an AttributeError."""
        found = SimpleNamespace(enable=SimpleNamespace())
        for name in self.reads:
            section, _, key = name.rpartition(".")
            owner = vars(found).setdefault(section, SimpleNamespace()) if section else found
            setattr(owner, key, attrgetter(name)(params))
        return cast(Params, found)


def _training(module: str, *reads: str, last: str = CHAIN[-1], name: str | None = None) -> Stage:
    """One that fits methods with the causal modules up to `last`."""
    modules = CHAIN[: CHAIN.index(last) + 1]
    shared = "seeds", "network", "train", "search", "swad", *modules, *(f"enable.{each}" for each in modules[1:])
    return Stage(module, (*shared, *reads), (name,) if name else (), trains=True)


_SEARCH = ("seeds", "network", "train", "environments", "findings", "enable.environments", "inferred", "biases")
_CHOSEN = ("methods", "compared", "invariant", "enable.environments", "bias.names")
_SHOWN = ("seeds", "report", "methods", "compared")
_EVALUATED = (
    *("data", "backbone", "evaluate", "methods", "chain", "compared", "invariant"),
    *("enable.environments", "inferred", "biases", "bias", "deploys"),
)
STAGES = {
    "validate": Stage("validate"),
    "prepare": Stage("prepare", ("data",)),
    "embed": Stage("embed", ("backbone",)),
    "bias": Stage("bias", ("biases", "bias", "backbone", "network", "train"), trains=True),
    "environments": Stage("environments", (*_SEARCH, "names"), trains=True),
    **{module: _training("chain", last=module, name=module) for module in CHAIN},
    "causal": _training("chain", name=CAUSAL),
    "invariant": _training("invariant", "invariant", "enable.invariant"),
    "compare": Stage(
        "compare", ("seeds", "network", "train", "search", "swad", *CHAIN, "compared", "bias.names"), trains=True
    ),
    "choice": Stage("choice", _training("choice", *_CHOSEN).reads),
    "deployment": _training("deployment", *_CHOSEN, *_SEARCH, "names", "deploys"),
    "ablation": _training("ablation", "ablation"),
    "evaluate": Stage("evaluate", _training("evaluate", *_EVALUATED).reads),
    "graph": Stage("graph", ("enable.invariant", "seeds", "names")),
    "cam": Stage("cam", (*_SHOWN, "enable.cam")),
    "tsne": Stage("tsne", (*_SHOWN, "enable.tsne")),
    "report": Stage("report"),
}
# Of the stored `section_hashes`. The first left out the defaults of params.yaml's first format.
SECTIONS_FORMAT = 2
# Those whose outputs an export is made from.
BEHIND_RESULTS = tuple(STAGES)[1 : tuple(STAGES).index("evaluate") + 1]


def section_hashes(params: Params, stages: Iterable[str]) -> dict[str, str]:
    """A hash of each value that these stages read. Defaults are left out, so that a new key changes none."""
    plain = partial(TypeAdapter(Any).dump_python, mode="json", exclude_defaults=True)
    return {name: digest(plain(attrgetter(name)(params))) for stage in stages for name in STAGES[stage].reads}
