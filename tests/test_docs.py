"""The manual's examples run, and its links lead somewhere."""

import re
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parents[1]
PAGES = {page.name: page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}
BLOCK = re.compile(r"^( *)```python *\n(.*?)^ *```", re.MULTILINE | re.DOTALL)


def text_of(name):
    return PAGES[name].read_text(encoding="utf-8")


@pytest.mark.parametrize("name", [name for name in PAGES if BLOCK.search(text_of(name))])
def test_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MORPHLAB_DATA", raising=False)
    plt.switch_backend("agg")
    text, namespace = text_of(name), {"__name__": "__main__"}
    try:
        for block in BLOCK.finditer(text):
            above = "\n" * text.count("\n", 0, block.start(2))  # so that a traceback gives the page's line
            code = re.sub(f"(?m)^{block[1]}", "", block[2])
            exec(compile(above + code, PAGES[name], "exec"), namespace)
    finally:
        plt.close("all")


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_to_files(name):
    prose = re.sub(r"(?s)```.*?```|`.*?`", "", text_of(name))
    targets = re.findall(r"\]\((?!\w+:|#)([^)#\s]+)", prose)
    assert [target for target in targets if not (PAGES[name].parent / target).exists()] == []


def test_ci_runs_the_readmes_test_command():
    (command,) = re.findall(r"(?m)^(.*/pytest.*) \|\| exit$", (ROOT / ".ci/run").read_text())
    assert command in text_of("README.md")
