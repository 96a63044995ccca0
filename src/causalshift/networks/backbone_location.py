"""Whether `backbone.name` means something on this disk, and a signature of it. Nothing here imports torch."""

from pathlib import Path

from causalshift.config.backbone import BackboneOptions
from causalshift.errors import CausalShiftError
from causalshift.files import located
from causalshift.keys import digest, file_digest

WEIGHT_SUFFIXES = (".safetensors", ".pth", ".pt", ".bin", ".ckpt", ".tar")


def local_path(options: BackboneOptions) -> Path | None:
    """The file or folder that the name means; None for a small network or a name on the hub."""
    if not options.pretrained:
        return None
    if (path := located(options.name)).exists():
        return path
    path = Path(options.name).expanduser()
    if path.is_absolute() or options.name.startswith(".") or len(path.parts) > 2 or path.suffix in WEIGHT_SUFFIXES:
        raise CausalShiftError(f"backbone.name: there is no file or folder {path.absolute()}.")
    return None


def backbone_signature(options: BackboneOptions) -> str:
    """A hash that changes with the options and with the contents of local weights."""
    path = local_path(options)
    if path is not None and path.is_dir():
        files = sorted(file for file in path.iterdir() if file.is_file() and file.suffix in (*WEIGHT_SUFFIXES, ".json"))
        files += sorted(path.glob("*Pooling/config.json"))
    else:
        files = [path] if path else []
    return digest(options.name, options.architecture, [(file.name, file_digest(file)) for file in files])
