"""The Hugging Face hub: whether a model has a file, and what to say when the hub does not answer."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import huggingface_hub as hub
from huggingface_hub import errors

from causalshift.errors import CausalShiftError

OFFLINE = "Without a network, download it elsewhere and name its folder instead."


def optional_file(source: str, name: str) -> Path | None:
    """A file of a folder, or of a hub model whose config.json was just loaded. None only if it is known to be absent.

    transformers takes a file that it could not ask about for an absent one, and goes on with its defaults.
    """
    if Path(source).is_dir():
        return path if (path := Path(source, name)).is_file() else None
    cached = hub.try_to_load_from_cache(source, name)
    if isinstance(cached, str):
        return Path(cached)
    if cached is hub._CACHED_NO_EXIST or _unlisted(source, name):
        return None
    try:
        return Path(hub.hf_hub_download(source, name))
    except errors.RemoteEntryNotFoundError:
        pass
    except errors.LocalEntryNotFoundError as error:
        # A mirror's 404 lacks the header by which the library knows a missing file.
        if not (isinstance(cause := error.__cause__, errors.HfHubHTTPError) and cause.response.status_code == 404):
            raise CausalShiftError(
                f"Cannot tell whether {source} has a {name}, which would change its features: the file is not on this "
                f"machine, and the Hugging Face hub did not answer. Run this once with a connection. {OFFLINE}"
            ) from error
    _remember_absent(source, name)
    return None


def _unlisted(source: str, name: str) -> bool:
    """Newer releases of `hf download` keep the list of a model's files, and never ask for the others."""
    if not hasattr(hub, "get_cached_repo_tree"):
        return False
    try:
        return name not in {file.path for file in hub.get_cached_repo_tree(source)}
    except errors.CachedRepoTreeNotFoundError:
        return False


def _remember_absent(source: str, name: str) -> None:
    """In the cache's documented layout. The library does so only if the 404 names a commit, and a mirror's does not."""
    if isinstance(config := hub.try_to_load_from_cache(source, "config.json"), str):
        snapshot = Path(config).parent
        marker = snapshot.parents[1] / ".no_exist" / snapshot.name / name
        with suppress(OSError):  # the cache may be read-only
            marker.parent.mkdir(parents=True, exist_ok=True)
            marker.touch()


@contextmanager
def hub_errors(name: str) -> Iterator[None]:
    """Turn a failed download of the model `name` into a message."""
    try:
        yield
    except errors.LocalEntryNotFoundError as error:
        raise CausalShiftError(
            f"The backbone {name} is not on this machine, and the Hugging Face hub did not send it. "
            f"Check the name and the connection. {OFFLINE}"
        ) from error
    except (errors.HfHubHTTPError, errors.HFValidationError) as error:
        raise CausalShiftError(
            f"backbone.name: {name!r} is not a file or folder, and the Hugging Face hub has no such model or "
            f"wants a login for it (`hf auth login`). It said: {str(error).splitlines()[0]}"
        ) from error
    except Exception as error:
        if is_connection_fault(error):
            raise CausalShiftError(
                f"Cannot download the backbone {name} ({type(error).__name__}: {error}). Check the connection, "
                f"HTTPS_PROXY and HF_ENDPOINT. {OFFLINE}"
            ) from error
        if isinstance(error, OSError) and error.errno is None:  # as transformers reports every failed download
            raise CausalShiftError(f"Cannot download the backbone {name}: {error} {OFFLINE}") from error
        raise


def is_connection_fault(error: Exception) -> bool:
    """The hub's client is httpx or httpx2, by release. A bad proxy setting makes it raise Python's own exceptions."""
    modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(error.__traceback__))
    return isinstance(error, errors.HTTPError) or any(module.startswith("httpx") for module in modules)
