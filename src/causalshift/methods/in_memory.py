"""Train a method on a source, with no project: all that it needs of a search or a bias is worked out on the way."""

from collections.abc import Sequence

from causalshift.bias.capture import capture
from causalshift.bias.named_biases import Captured
from causalshift.bias.options import Capturing
from causalshift.errors import CausalShiftError
from causalshift.execution.runtime import Runtime, one_thread
from causalshift.inputs.source import Load
from causalshift.methods.choosing import fit_methods
from causalshift.methods.method import Method
from causalshift.methods.study import Study, suspected_biases
from causalshift.methods.trained import Chosen
from causalshift.shortcuts.find import find
from causalshift.shortcuts.options import Detecting
from causalshift.shortcuts.stored import SplitDetection


def study_of(load: Load, search: Detecting, capturing: Capturing, biases: Sequence[str], runtime: Runtime) -> Study:
    """One that works out what it is asked for, with no project. The named `biases` are suspects in its search."""

    def bias(name: str) -> Captured:
        return capture(capturing, load, name, runtime)

    def detection(seed: int) -> SplitDetection:
        return find(search, [(load, suspected_biases(bias, biases))], [seed], runtime)[0][0]

    return Study(load().split, load, detection, bias)


def fit_method(method: Method, study: Study, seed: int, runtime: Runtime, draw: int | None = None) -> Chosen:
    """The best of its candidates, or of those of one `draw`."""
    with one_thread():
        (trained,) = fit_methods([method], [study], [seed], runtime, method.name, draw=draw)
    if not trained.fits:
        raise CausalShiftError(trained.notes[0])
    return trained.fits[0]
