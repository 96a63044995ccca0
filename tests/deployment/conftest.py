import pytest


@pytest.fixture(autouse=True)
def elsewhere(own_work_folder, tmp_path, monkeypatch):
    """An empty current folder, and a cache that is not the user's."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CAUSALSHIFT_WORK", str(tmp_path / "cache"))
