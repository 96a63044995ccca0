import pytest


@pytest.fixture(scope="session")
def export(tmp_path_factory):
    """A small CNN that tells red, green and blue apart. Tests that change it copy it first."""
    from tiny_exports import make_export

    return make_export(tmp_path_factory.mktemp("export"))


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
