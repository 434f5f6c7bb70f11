"""The manual's examples run, and its links resolve. Blocks marked `console` are not run."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [
    *(ROOT / name for name in ("README.md", "CONTRIBUTING.md", "CHANGELOG.md")),
    *sorted(ROOT.glob("docs/*.md")),
]


def extract_examples(page):
    """Return the language and the code of each runnable block in a Markdown file."""
    return re.findall(r"(?ms)^```(python|sh|toml)\n(.*?)^```", page.read_text())


@pytest.mark.parametrize(
    "page", [page for page in PAGES if extract_examples(page)], ids=lambda page: page.stem
)
def test_examples_run_in_order_without_errors(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    variables = {}
    for language, code in extract_examples(page):
        if file_name_match := re.match(r"# (\w+\.\w+)\n", code):
            Path(file_name_match[1]).write_text(code)
        elif language == "python":
            exec(code, variables)
        else:
            process = subprocess.run(["sh", "-ec", code], capture_output=True, text=True)
            assert process.returncode == 0, process.stderr
            assert not re.search(r"[1-9]\d* failed", process.stdout)


def test_links_point_to_existing_files():
    links = [
        (page, link) for page in PAGES for link in re.findall(r"\]\(([^)#]+)", page.read_text())
    ]
    assert [link for page, link in links if not (page.parent / link).exists()] == []
