"""The input kinds by name."""

from contextlib import suppress
from pathlib import Path

from causalshift.config.data import PACS, DataOptions
from causalshift.data.store.prepared import FORMAT
from causalshift.data.store.texts import TextStore
from causalshift.errors import CausalShiftError, suggest
from causalshift.files import read_json
from causalshift.inputs.kinds.base import Kind
from causalshift.inputs.kinds.embeddings import Embeddings
from causalshift.inputs.kinds.images import Images
from causalshift.inputs.kinds.table import Tables
from causalshift.inputs.kinds.text import Texts

# A source is of the first kind that recognises it.
KINDS: list[type[Kind]] = [Embeddings, Texts, Tables, Images]


def kind_named(name: str) -> type[Kind]:
    known = {kind.name: kind for kind in KINDS}
    if name not in known:
        raise CausalShiftError(f"data.kind: there is no {name!r}.{suggest(name, known)} Known: {', '.join(known)}.")
    return known[name]


def kind_of(options: DataOptions) -> Kind:
    return kind_named(options.kind).of(options)


def recognise(options: DataOptions) -> type[Kind]:
    """For commands that are given a path and no kind."""
    for kind in KINDS if options.source != PACS and not options.generator_name else ():
        with suppress(CausalShiftError, OSError):
            if kind.recognises(Path(options.source).expanduser(), options):
                return kind
    return Images


def prepared_kind(prepared: Path) -> Kind:
    stored = read_json(prepared / "source" / "splits.json", FORMAT)
    if "kind" in stored:
        return kind_named(stored["kind"]).model_validate(stored)
    # Earlier releases wrote only a size, which is 0 for text. An export takes `resize` from the parameters.
    return Images(size=stored["size"], resize="stretch") if stored["size"] else Texts(fields=TextStore(prepared).fields)
