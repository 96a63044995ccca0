"""The manual's links and keys, and the benchmarks that it cites."""

import re
import runpy
from pathlib import Path

import pytest
from ruamel.yaml import YAML

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
SCRIPTS = [file for file in sorted(ROOT.glob("benchmarks/*.py")) if "argparse" in file.read_text(encoding="utf-8")]


def anchors(page):
    prose = re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    titles = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    broken = []
    for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{file}#{anchor}")
    assert not broken


def test_every_key_of_params_is_explained():
    manual = " ".join(page.read_text(encoding="utf-8") for page in ROOT.glob("docs/*.md"))
    sections = YAML(typ="safe").load(ROOT / "params.yaml")
    keys = {key for name, own in sections.items() if isinstance(own, dict) and name != "compare" for key in own}
    assert not [key for key in keys if not re.search(rf"[`. ]{key}[`:]", manual)]


@pytest.mark.parametrize("script", [each for each in SCRIPTS if each.stem != "runs"], ids=lambda script: script.stem)
def test_a_benchmark_still_imports_and_explains_itself(script, monkeypatch, capsys):
    monkeypatch.syspath_prepend(script.parent)
    monkeypatch.setattr("sys.argv", [str(script), "--help"])
    with pytest.raises(SystemExit) as stopped:
        runpy.run_path(str(script), run_name="__main__")
    assert stopped.value.code == 0 and f"benchmarks/{script.name}" in capsys.readouterr().out
