"""Runs the examples of the manual: on each page the blocks marked sh, python and toml, in order."""

import importlib.util
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page):
    return re.findall(r"^```(sh|python|toml)\n(.*?)^```", page.read_text(), re.M | re.S)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda p: p.name)
def test_the_examples_run(program, page, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(program.path).parent}:{os.environ['PATH']}")
    shutil.copytree(ROOT / "examples", "examples")
    script = ""
    for language, code in blocks(page):
        if "mpirun" in code and not program.has_mpi():
            pytest.skip("this build has no MPI")
        if language == "sh":
            assert subprocess.run(["bash", "-euc", code]).returncode == 0, code
        elif language == "python":
            for module in re.findall(r"^import (\w+)", code, re.M):
                if importlib.util.find_spec(module) is None:
                    pytest.skip(f"{module} is not installed")
            script += code
            assert subprocess.run([sys.executable, "-c", script]).returncode == 0, code
        else:
            named = re.match(r"# (\S+\.toml)\n", code)
            Path(named[1] if named else "block.toml").write_text(code)
            if not named and re.search(r"^(kind|base) =", code, re.M):
                program("simulate -o block.h5 --events 1 --detector block.toml")


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            anchors = [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
            assert anchor in anchors, path


def test_the_page_of_settings_has_those_of_the_program(program):
    assert program("info --defaults").stdout in (ROOT / "docs/settings.md").read_text()
