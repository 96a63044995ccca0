"""Run a frozen backbone once over every prepared example, or store the one that fits will tune."""

from collections.abc import Sequence
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from causalshift.config.backbone import BackboneOptions
from causalshift.data.store.arrays import Store
from causalshift.data.store.features import BACKBONE_FOLDER, TOKENS_FOLDER, describe, shards_of, write_shard
from causalshift.data.store.tokens import write_tokens
from causalshift.execution.runtime import Runtime
from causalshift.inputs.feature_cache import CHUNK, features_of
from causalshift.keys import cache_key

if TYPE_CHECKING:
    from causalshift.inputs.kinds.base import Kind


def embed(
    kind: "Kind", store: Store, options: BackboneOptions, folder: Path, runtime: Runtime, field: int | None = None
) -> list[str]:
    """Write the backbone into an empty folder, with every example's features if it is frozen; without one, a marker.

    With `field`, the encoder is shown that text of each pair. Returns the keys of the examples that were cut short.
    """
    if not options.pretrained:
        describe(folder, name=options.name)
        return []

    from causalshift.networks.tuning import tuned_parameters

    encoder, extract, keys = kind.encoder(options, runtime.notify), kind.extractor(), store.keys()
    tuned_parameters(encoder.network, options.tune)
    encoder.save(folder / BACKBONE_FOLDER)

    def take(some_keys: Sequence[str]) -> Any:
        return store.take(some_keys) if field is None else [(pair[field],) for pair in store.take(some_keys)]

    tokens, too_long = list[np.ndarray](), list[str]()
    for start in range(0, len(keys), CHUNK):
        if not (found := kind.tokenised(encoder, take(part := keys[start : start + CHUNK]))):
            break
        tokens += found[0] if options.tune else []
        too_long += compress(part, found[1])
    if tokens:
        write_tokens(folder / TOKENS_FOLDER, keys, tokens)
    device = None if options.tune else runtime.run.in_process().device_type()
    identity = cache_key([extract.__module__], encoder.identity(), field, device)
    described = {"name": options.name, "max_tokens": encoder.max_tokens} if too_long else {"name": options.name}
    if options.tune:
        describe(folder, **described, tuned={"identity": identity, "width": encoder.width, "tune": options.tune})
    else:
        encoder.to(device)
        cache = runtime.path("embeddings", f"{identity}.sqlite")
        with features_of(keys, lambda part: extract(encoder, take(part)), cache, options.name) as features:
            for shard in shards_of(keys):
                write_shard(folder, shard, features(shard))
        describe(folder, **described, identity=identity, width=encoder.width)
    return too_long
