import pytest
from data.samples import images, listed, prepared, tree, write

from causalshift import CausalShiftError


def lines(files):
    return "".join(f"{file.relative_to('data')} {1 if 'cat' in file.parts else 7}\n" for file in files)


def test_labels_are_names_and_not_offsets():
    write("data/all.txt", lines(tree()))
    described = prepared("data/all.txt", holdout="b")
    assert (described["classes"], described["domains"]) == (["1", "7"], ["a", "b"])
    assert prepared("data/all.txt", names={"label": {1: "cat", 7: "dog"}})["classes"] == ["cat", "dog"]


@pytest.mark.parametrize(
    "content",
    [
        "my pics/a.png hot dog\nmy pics/b.png 007\n",
        "\ufeff# made by hand\r\n\r\nmy pics\\a.png\thot dog \r\nmy pics\\b.png   007",
        'path label\n"my pics/a.png" "hot dog"\nmy pics/b.png,007\n',
        "Path\tLabel\r\nmy pics/a.png\thot dog\r\nmy pics/b.png\t007\r\n".encode("utf-16"),
    ],
)
def test_paths_and_labels_may_hold_spaces(content):
    images("my pics/a.png", "my pics/b.png")
    assert listed(write("l.txt", content)).rows.values.tolist() == [
        ["my pics/a.png", "hot dog", "all"],
        ["my pics/b.png", "007", "all"],
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a.png 1\na 2\n", "line 2 is not an image's path"),
        ("a.png 1 0\n", "line 1 has several values"),
        ("a.png 1\nb.png\n", r"no label .*line 2"),
        ("Dear reader\n", "no images in l.txt"),
    ],
)
def test_a_bad_line_is_named(content, message):
    images("a.png", "b.png")
    with pytest.raises(CausalShiftError, match=message):
        listed(write("l.txt", content))


def test_the_names_of_lists_give_the_domain_and_part():
    for domain in ("clip_art", "real"):
        files = tree([domain])
        write(f"lists/{domain}_train.txt", lines(files[1:]))
        write(f"lists/{domain}_test.txt", lines(files[:1]))
    write("lists/README.txt", "About these lists")
    found = listed("lists", root="data")
    assert found.rows.value_counts(["domain", "split"]).to_dict() == {
        (domain, part): count for domain in ("clip_art", "real") for part, count in (("train", 7), ("test", 1))
    }
    assert "README.txt" in found.notes[0]
    write("lists/real_test.txt", lines(files[:2]))
    with pytest.raises(CausalShiftError, match=r"real_test\.txt line 2"):
        listed("lists", root="data")


def test_levels_name_the_folders_of_a_lists_paths():
    write("data/l.txt", lines(tree()))
    assert list(listed("data/l.txt", levels=["camera", "_"]).rows) == ["id", "label", "meta.camera", "domain"]


def test_the_official_pacs_lists(real_data):
    rows = listed(real_data / "split-lists", root=str(real_data / "PACS")).rows
    assert rows["domain"].value_counts().to_dict() == {
        "sketch": 3929,
        "cartoon": 2344,
        "art_painting": 2048,
        "photo": 1670,
    }
    assert set(rows["split"]) == {"train", "val"}
    assert set(rows["label"][rows["id"].str.contains("/dog/")]) == {"1"}
    assert sorted(set(rows["label"])) == list("1234567")
