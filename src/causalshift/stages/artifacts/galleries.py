"""A folder of pictures, and the index.json from which the page shows them."""

from pathlib import Path

from causalshift.files import atomic_folder, read_json, write_json
from causalshift.reports.blocks import Gallery, Picture

FORMAT = 1


def write_gallery(gallery: Gallery, target: Path) -> None:
    files = {f"{each.stem}.{kind}": content for each in gallery.pictures for kind, content in each.files.items()}
    listed = [
        {"holdout": each.holdout, "file": f"{each.stem}.png", "title": each.title, "caption": each.caption}
        for each in gallery.pictures
    ]
    with atomic_folder(target) as folder:
        for name, content in (files | gallery.files).items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_bytes(content)
        write_json(folder / "index.json", {"format": FORMAT, "notes": gallery.notes, "pictures": listed})


def read_gallery(folder: Path) -> Gallery:
    index, pictures = read_json(folder / "index.json", FORMAT), []
    for each in index["pictures"]:
        stem, png = each["file"].removesuffix(".png"), (folder / each["file"]).read_bytes()
        pictures.append(Picture(each["holdout"], stem, each["title"], each["caption"], {"png": png}))
    return Gallery(pictures, index["notes"])
