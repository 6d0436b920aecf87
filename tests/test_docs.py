"""The manual's examples run: each page's `python` and `sh` blocks, in order."""

import re
import shlex
import shutil
import sys

import pytest

from leastwise.cli.main import main
from tests.support import ROOT

BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))],
    ids=lambda page: page.name,
)
def test_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, code in BLOCK.findall(page.read_text("utf-8")):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
            continue
        for line in code.replace("\\\n", " ").splitlines():
            words = shlex.split(line.removeprefix("uv run "), comments=True)
            if words[:1] == ["leastwise"]:
                monkeypatch.setattr(sys, "argv", words)
                with pytest.raises(SystemExit) as stopped:
                    main()
                assert stopped.value.code == 0, line
