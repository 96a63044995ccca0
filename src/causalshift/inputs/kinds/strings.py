"""What texts and a table's rows have in common: an example is a few strings."""

import hashlib
import json
from pathlib import Path

from causalshift.data.store.arrays import Store
from causalshift.data.store.texts import Text, TextStore
from causalshift.inputs.kinds.base import Kind


class Strings(Kind):
    def key(self, item: Text) -> str:
        return hashlib.sha256(json.dumps(item).encode()).hexdigest()[:32]

    def store(self, prepared: Path) -> Store:
        return TextStore(prepared)
