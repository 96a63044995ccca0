"""A method, with all that decides its fits."""

from causalshift.config.base import Options
from causalshift.config.causal import ModuleOptions
from causalshift.config.names import ORACLE, RESERVED
from causalshift.config.search import SearchOptions, SwadOptions
from causalshift.config.shortcuts import CutOptions
from causalshift.config.training import MethodOptions, NetworkOptions, TrainOptions
from causalshift.detect.finding import Detection
from causalshift.mitigate.cut import Cut


class Method(Options):
    """An `entry` as it would stand under `compare`, and the shared sections that it departs from.

    `modules` has the options of the entry's causal modules, and `bias` is the one that it takes if it names none.
    """

    name: str
    entry: MethodOptions = MethodOptions()
    network: NetworkOptions = NetworkOptions()
    train: TrainOptions = TrainOptions()
    search: SearchOptions = SearchOptions()
    swad: SwadOptions = SwadOptions()
    modules: ModuleOptions = ModuleOptions()
    bias: str | None = None

    @property
    def key(self) -> str:
        """Where messages say that its settings are."""
        return self.name if self.name in RESERVED else f"compare.{self.name}"

    def cut(self, detection: Detection) -> Cut:
        """The one that its entry asks for. Failing that, M_CR makes the cut of the shortcuts that were found."""
        if self.entry.cut == "off" and self.modules.intervenes and detection.repaired:
            return detection.cut(CutOptions(cut="auto"))
        return detection.cut(self.entry)

    def swad_under(self, train: TrainOptions) -> SwadOptions | None:
        return self.swad if train.select == "swad" or "swad" in self.search.rules else None

    def without_rules(self) -> "Method":
        return self.model_copy(update={"search": self.search.model_copy(update={"rules": ()})})


def selection_name(select: str, oracle: bool = False) -> str:
    """The `selection` column of the results."""
    return ORACLE if oracle else select if select in ("last", "swad") else f"val_{select}"
