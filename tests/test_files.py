import random
import re

import pytest

from causalshift.errors import CausalShiftError
from causalshift.files import atomic_file, atomic_folder, read_json, remove, write_json
from causalshift.keys import digest, file_digest, slug


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_a_file_appears_only_when_it_is_complete(tmp_path):
    target = tmp_path / "new" / "plot.png"
    with atomic_file(target) as scratch:
        scratch.write_text("drawn")
        assert scratch.suffix == ".png" and not target.exists()
    assert target.read_text() == "drawn" and names(target.parent) == ["plot.png"]


@pytest.mark.parametrize("failure", [OSError, KeyboardInterrupt])
def test_a_failed_write_keeps_the_old_file(tmp_path, failure):
    target = tmp_path / "table.csv"
    target.write_text("old")
    with pytest.raises(failure), atomic_file(target) as scratch:
        scratch.write_text("half")
        raise failure
    assert target.read_text() == "old" and names(tmp_path) == ["table.csv"]


def test_a_folder_is_replaced_whole_or_not_at_all(tmp_path):
    target = tmp_path / "model"
    with atomic_folder(target) as scratch:
        (scratch / "old").touch()
    with pytest.raises(OSError), atomic_folder(target) as scratch:
        (scratch / "half").touch()
        raise OSError
    assert names(target) == ["old"]
    with atomic_folder(target) as scratch:
        (scratch / "new").touch()
    assert names(target) == ["new"] and names(tmp_path) == ["model"]


def test_what_a_killed_writer_left_is_cleared(tmp_path):
    with atomic_folder(tmp_path / "model") as scratch:
        pass
    scratch.mkdir()
    (scratch / "half").touch()
    with atomic_folder(tmp_path / "model") as again:
        assert names(again) == []
    assert names(tmp_path) == ["model"]


def test_removing_a_link_spares_the_folder_behind_it(tmp_path):
    (tmp_path / "photos").mkdir()
    (tmp_path / "photos" / "cat.jpg").touch()
    (tmp_path / "link").symlink_to(tmp_path / "photos")
    remove(tmp_path / "link")
    remove(tmp_path / "never-there")
    assert names(tmp_path) == ["photos"] and names(tmp_path / "photos") == ["cat.jpg"]


def test_json_keeps_text_and_reads_older_formats(tmp_path):
    content = {"format": 1, "classes": ["猫", "007", "NA"], "score": None}
    write_json(tmp_path / "a.json", content)
    assert read_json(tmp_path / "a.json", 1) == read_json(tmp_path / "a.json", 2) == content
    assert "猫".encode() in (tmp_path / "a.json").read_bytes()


def test_nan_is_never_written(tmp_path):
    with pytest.raises(ValueError, match="JSON compliant"):
        write_json(tmp_path / "a.json", {"score": float("nan")})
    assert names(tmp_path) == []


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'{"format": 2}', "format 2.*up to 1.*Upgrade"),
        (b'{"format": "1"}', "no format version"),
        (b"[1]", "no format version"),
        (b'{"format": 1', "Cannot read"),
        (b"\x89PNG\xff", "Cannot read"),
        (None, "Cannot read"),
    ],
)
def test_unreadable_json_is_refused_with_its_path(tmp_path, content, message):
    if content is not None:
        (tmp_path / "a.json").write_bytes(content)
    with pytest.raises(CausalShiftError, match=message) as refusal:
        read_json(tmp_path / "a.json", 1)
    assert "a.json" in str(refusal.value)


def test_digests_ignore_key_order_and_nothing_else():
    assert digest({"a": 1, "b": 2}) == digest({"b": 2, "a": 1})
    assert len({digest("ab", "c"), digest("a", "bc"), digest(1), digest("1")}) == 4


def test_a_files_digest_is_its_sha256(tmp_path):
    (tmp_path / "abc").write_bytes(b"abc")
    assert file_digest(tmp_path / "abc") == "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"


@pytest.mark.parametrize("name", ["erm", "art_painting", "site-2", "007"])
def test_a_plain_name_is_its_own_slug(name):
    assert slug(name) == name


def test_slugs_are_plain_and_distinct_even_where_file_names_ignore_case():
    generator = random.Random(0)
    texts = {"", ".", "..", "../up", "Photo", "photo", "-rf", "x" * 500, "x" * 501}
    texts |= {"".join(generator.choices("aAé猫0 ./\\-_~%$<\n", k=generator.randint(1, 5))) for _ in range(2000)}
    slugs = [slug(text) for text in texts]
    assert all(re.fullmatch(r"[A-Za-z0-9_~-]{1,60}", name) for name in slugs)
    assert len({name.lower() for name in slugs}) == len(texts)


def test_a_users_file_with_a_name_like_a_scratch_file_stays(tmp_path):
    mine = [tmp_path / name for name in (".old-out.csv", ".partial-out.csv")]
    for file in mine:
        file.write_text("mine")
    write_json(tmp_path / "out.csv", {})
    assert [file.read_text() for file in mine] == ["mine", "mine"]
