"""List the examples of any supported source."""

from pathlib import Path

from causalshift.config.data import DataOptions
from causalshift.data.examples import Examples
from causalshift.data.folders import is_image, read_folders, read_loose, visible_files
from causalshift.data.manifests import read_manifest
from causalshift.data.names import ONE_DOMAIN, PARTS, fold, respell, usual_spellings
from causalshift.data.paths import existing
from causalshift.errors import CausalShiftError


def list_examples(options: DataOptions, *, labelled: bool = True) -> Examples:
    """The examples at `options.source`. With `labelled=False`, loose images and tables with no label are enough."""
    source = existing(options.source)
    if source.is_dir() and (source / "metadata.csv").is_file():
        source /= "metadata.csv"
    if source.is_dir():
        files = visible_files(source)
        examples = read_folders(source, files, options.levels) if labelled else read_loose(source, files)
    elif is_image(source.name) and not labelled:
        examples = read_loose(source.parent, [(source.name,)])
    else:
        examples = read_manifest(source, options, labelled)
    if not len(examples):
        raise CausalShiftError(f"There are no images in {source}.")
    rows = examples.rows
    rows["domain"] = respell(rows["domain"], usual_spellings(rows["domain"])) if "domain" in rows else ONE_DOMAIN
    if "split" in rows:
        rows["split"] = rows["split"].map(fold).map(PARTS | {"0": "train", "1": "val", "2": "test"})
    examples.rows = rows.astype(str)
    return examples
