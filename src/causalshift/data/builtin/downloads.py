"""Public data sets that are fetched by name, pinned to one revision and one checksum."""

from dataclasses import dataclass
from pathlib import Path

from causalshift.config.data import PACS
from causalshift.errors import CausalShiftError
from causalshift.keys import file_digest


@dataclass(frozen=True)
class Pinned:
    """One file of a Hugging Face data set."""

    repository: str
    revision: str
    file: str
    size: int
    sha256: str


PINNED = {
    PACS: Pinned(
        repository="flwrlabs/pacs",
        revision="394113073258ead631f617d2e13bb377c0715c4b",
        file="data/train-00000-of-00001.parquet",
        size=191_395_900,
        sha256="4fc041ee92eec6043fe6e2859e8bdd138e5f958bc621afd153879812cbe65ff5",
    )
}


def download(name: str) -> Path:
    """The checked file in the Hugging Face cache, fetched if it is not there. HF_ENDPOINT names a mirror."""
    from huggingface_hub import hf_hub_download

    pinned = PINNED[name]
    otherwise = (
        f"With no network, copy {pinned.file} ({pinned.size / 1e6:.0f} MB) of the Hugging Face data set "
        f"{pinned.repository} from another machine, or use <domain>/<class>/ folders, and give the path as "
        "data.source, or as --data to `causalshift init`. HF_ENDPOINT names a mirror."
    )
    try:
        path = Path(
            hf_hub_download(pinned.repository, pinned.file, repo_type="dataset", revision=pinned.revision, token=False)
        )
    except Exception as error:  # The hub's releases use different HTTP clients, each with its own exceptions.
        cause = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
        raise CausalShiftError(f"Cannot download {name}: {cause}. {otherwise}") from error
    if file_digest(path) != pinned.sha256:
        # The cache would serve the same bytes for ever.
        path.resolve().unlink()
        path.unlink(missing_ok=True)
        raise CausalShiftError(
            f"The download of {name} does not have the SHA-256 {pinned.sha256}, so it was removed. Run the command "
            f"again. {otherwise}"
        )
    return path
