import copy
import gc
import os
import shutil
from contextlib import chdir
from pathlib import Path

import pytest

# Read once, when numpy or torch is first imported.
os.environ.setdefault("OMP_NUM_THREADS", "1")

from tiny_projects import forget_plugins, make_project, run_through

# With torch loaded, Python's collector would take much of the time.
gc.set_threshold(100_000)

REAL_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture
def real_data():
    """A folder of real data sets beside the checkout. Tests that need it skip without it."""
    if not REAL_DATA.is_dir():
        pytest.skip("the real data sets are not beside this checkout")
    return REAL_DATA


@pytest.fixture(scope="session", autouse=True)
def own_work_folder():
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("CAUSALSHIFT_WORK", raising=False)
        yield


@pytest.fixture(autouse=True)
def own_plugins():
    yield
    forget_plugins()


@pytest.fixture(scope="session")
def finished_project(tmp_path_factory):
    """A tiny project that has been run through `evaluate`, with a forced cut. Read it, and change only a copy."""
    folder = make_project(tmp_path_factory.mktemp("finished"), {"invariant.cut": "on"})
    with chdir(folder):
        run_through("evaluate")
    return folder


@pytest.fixture
def project(finished_project, tmp_path, monkeypatch):
    """A copy of the finished project, as the current folder. Its users belong to the xdist group "tiny"."""
    monkeypatch.chdir(shutil.copytree(finished_project, tmp_path / "project"))
    return Path.cwd()


@pytest.fixture(scope="session", autouse=True)
def coarse_pictures():
    """Most of a picture's time goes on its pixels."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("causalshift.reports.drawing.DPI", 50)
        yield


@pytest.fixture(scope="session", autouse=True)
def own_dvc_state(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DVC_SITE_CACHE_DIR", str(tmp_path_factory.mktemp("dvc-state")))
        yield


@pytest.fixture(scope="session", autouse=True)
def each_yaml_text_parsed_once():
    """Every stage reads params.yaml, and DVC reads it again for each stage. The parser is slow, and a pure function."""
    from dvc.utils.serialize import parse_yaml

    from causalshift.config.yaml import load_yaml

    parsed = {}

    def once(key, parse, *arguments):
        if key not in parsed:
            parsed[key] = parse(*arguments)
        return copy.deepcopy(parsed[key])

    def for_dvc(text, path, typ="safe"):
        return once(text, parse_yaml, text, path) if typ == "safe" else parse_yaml(text, path, typ)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("dvc.utils.serialize.parse_yaml", for_dvc)
        patch.setattr("dvc.utils.serialize._yaml.parse_yaml", for_dvc)
        patch.setattr("causalshift.config.params.load_yaml", lambda path: once(path.read_bytes(), load_yaml, path))
        yield
