"""Run a frozen backbone once over every prepared example, or store the one that fits will tune."""

from collections.abc import Sequence
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from causalshift.config.backbone import BackboneOptions
from causalshift.data.store.arrays import Store
from causalshift.data.store.features import (
    BACKBONE_FOLDER,
    FORMAT,
    TOKENS_FOLDER,
    FeatureStore,
    describe,
    read_description,
    shards_of,
    write_shard,
)
from causalshift.data.store.tokens import write_tokens
from causalshift.execution.cache import cached
from causalshift.execution.runtime import Runtime
from causalshift.files import read_json, write_json
from causalshift.inputs.feature_cache import CHUNK, Features, features_of
from causalshift.keys import cache_key, digest
from causalshift.networks.backbone_location import backbone_signature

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
        _write_features(keys, lambda part: extract(encoder, take(part)), identity, options.name, folder, runtime)
        describe(folder, **described, identity=identity, width=encoder.width)
    return too_long


def frozen_features(
    kind: "Kind", store: Store, options: BackboneOptions, folder: Path, runtime: Runtime
) -> tuple[Store, list[str]]:
    """The features, kept in an empty folder, and the keys of the examples that were cut short.

    Loading a backbone takes longer than all else in a second audit, so for the same examples it is not loaded again.
    """

    def embed_and_record(record: Path) -> None:
        too_long = embed(kind, store, options, folder, runtime)
        write_json(record / "embedded.json", read_description(folder) | {"too_long": too_long})

    def gone(_: Sequence[str]) -> np.ndarray:
        raise _NotCached

    keys = store.keys()
    key = cache_key([__name__, *kind.modules()], kind.record(), options, backbone_signature(options), digest(keys))
    known = read_json(cached(runtime.path("embeddings", key), embed_and_record) / "embedded.json", FORMAT)
    if not any(folder.iterdir()):
        try:
            _write_features(keys, gone, known["identity"], options.name, folder, runtime)
        except _NotCached:
            embed(kind, store, options, folder, runtime)
    return FeatureStore(folder, known["width"]), known["too_long"]


class _NotCached(Exception):
    pass


def _write_features(
    keys: Sequence[str], extract: Features, identity: str, name: str, folder: Path, runtime: Runtime
) -> None:
    with features_of(keys, extract, runtime.path("embeddings", f"{identity}.sqlite"), name) as features:
        for shard in shards_of(keys):
            write_shard(folder, shard, features(shard))
